import pytest

from tests.support.home import wait_until


def test_the_environment_beats_the_agent_which_beats_the_home(home):
    home.env |= {"RETINUE_MODEL__CHEAP": "environment", "RETINUE_MODEL__TIER": "cheap"}
    (home.path / "config.toml").write_text(
        'model = {cheap = "home", medium = "home", expensive = "home"}'
    )
    (own := home.path / "agents/work/agent.toml").parent.mkdir(parents=True)
    own.write_text(text := 'model = {cheap = "agent", medium = "agent"}')
    models = home.json("model", "-a", "work")["models"]
    assert models == {"cheap": "environment", "medium": "agent", "expensive": "home"}
    assert home.json("model")["models"]["medium"] == "home"

    assert "RETINUE_MODEL__TIER" in home.run("model", "medium", "-a", "work", status=1).stderr
    assert own.read_text() == text


def test_the_default_models(agent):
    shown = agent.call("model/show")
    assert shown["tier"] == "cheap"
    assert [*shown["models"].values()] == [
        "claude-haiku-5-5",
        "claude-sonnet-5-6",
        "claude-opus-5-6",
    ]


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("RETINUE_MODLE__TIER", "cheap"),
        ("RETINUE_MODEL__TEIR", "x"),
        ("RETINUE_LIMITS__STEPS", "x"),
    ],
)
def test_a_bad_variable_is_named_and_exits_78(home, variable, value):
    assert variable in home.run("daemon", "run", env={variable: value}, status=78).stderr


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[model]\nteir = 'cheap'", "model.teir"),
        ("[limits]\nsteps = 0", "limits.steps"),
        ("[limits]\nsteps = true", "limits.steps"),
        ("[caps]\ndaily_cost = false", "caps.daily_cost"),
        ("[notifications]\ndigest = 8", "notifications.digest"),
        ("[notifications]\nquiet_hours = [22, 7]", "notifications.quiet_hours"),
        ("timezone = 'Mars/Olympus'", "timezone"),
        ("default_agent = 'main'", "config.toml"),
        ("\n[model\n", "line 2"),
    ],
)
def test_a_bad_file_is_named_with_its_key(agent, text, named):
    file = agent.put("agent.toml", text)
    error = agent.fails("model/show")
    assert error.kind == "settings" and str(file) in str(error) and named in str(error)
    assert str(error) in agent.call("daemon/status")["problems"]
    file.unlink()
    assert str(error) not in agent.call("daemon/status")["problems"]


def test_the_watch_takes_a_good_edit_and_keeps_it_through_a_bad_one(home):
    client, file = home.connect(), home.path / "config.toml"
    client.call("model/show")
    file.write_text("model.cheap = 'good'")
    wait_until(lambda: "reloaded the settings" in home.log)
    file.write_text("model.cheap = 5")
    wait_until(lambda: "last good settings" in home.log)
    assert client.call("model/show")["models"]["cheap"] == "good"
    assert "model.cheap" in home.run("daemon", "status").stdout
    assert client.fails("agent/use", name="main").kind == "settings"
    assert file.read_text() == "model.cheap = 5"
    file.write_text("model.cheap = 'better'")
    assert client.call("model/show")["models"]["cheap"] == "better"
    assert client.call("daemon/status")["problems"] == []


def test_a_turn_uses_the_latest_good_edit_and_warns_of_a_bad_one(api, agent):
    agent.put("agent.toml", "model.cheap = 'good'")
    agent.chat()
    agent.put("agent.toml", "model.cheep = 'bad'")
    agent.chat()
    assert [request["model"] for request in api.requests] == ["good", "good"]
    assert any("model.cheep" in warning for warning in agent.texts("warning"))


def test_choosing_a_tier_keeps_the_comments_and_the_way_the_file_was_saved(agent):
    file = agent.put("agent.toml", "\ufeff# café\r\n[model]\r\ntier = 'cheap' # why\r\n")
    assert "--yes" in agent.run("model", "expensive", status=1).stderr
    agent.run("model", "expensive", "--yes")
    assert file.read_bytes().decode() == "\ufeff# café\r\n[model]\r\ntier = 'expensive' # why\r\n"


def test_the_first_backend_and_the_tier_are_kept_and_a_lost_key_is_an_auth_error(api, home):
    del home.env["ANTHROPIC_API_KEY"]
    (secrets := home.path / "secrets.env").write_text('export ANTHROPIC_API_KEY="saved"\r\n')
    home.run("model", "medium")
    home.run("chat", "Hello")
    assert api.headers["authorization"] == "Bearer saved"
    home.stop()
    secrets.unlink()
    client = home.connect()
    shown = client.call("model/show")
    assert (shown["backend"], shown["tier"]) == ("anthropic", "medium")
    assert client.fails("chat/send", text="Hello").kind == "auth"

    secrets.mkdir()
    assert "secrets.env" in home.run("agent", "list").stderr
    home.run("daemon", "stop")
    assert home.pid is None
