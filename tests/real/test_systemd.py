"""The user service under a real, unprivileged systemd, from paths full of unit-file syntax."""

import json

import pytest

from tests.real.session import logged_in
from tests.support.home import PATIENCE, sent, wait_until
from tests.support.standin import reply, tool

KEY = "dummy-key-of-the-shell"
LIKE_CRON = {"XDG_RUNTIME_DIR": ""}


@pytest.fixture(scope="module")
def session():
    with logged_in() as session:
        session.put(session.home / "secrets.env", f"ANTHROPIC_BASE_URL={session.api.url}\n")
        yield session


@pytest.fixture
def user(session):
    """With the service installed. What a test adds to it is taken away again."""
    if not (session.units / "retinue.service").exists():
        session.run("service", "install", "--yes", env={"ANTHROPIC_API_KEY": KEY})
    yield session
    assert not session.api.rejected
    session.api.reset()
    if (drop_in := session.units / "retinue.service.d/test.conf").exists():
        drop_in.unlink()
        session.systemctl("daemon-reload")
        session.systemctl("stop", "retinue.service")


def restart_with(user, setting):
    user.put(user.units / "retinue.service.d/test.conf", f"[Service]\n{setting}\n")
    user.systemctl("daemon-reload")
    user.systemctl("restart", "retinue.service")


def logged(user, *args):
    return [entry["text"] for entry in user.json("logs", *args)["entries"]]


def test_install_takes_over_from_a_daemon_started_on_demand(session):
    shell = {"ANTHROPIC_API_KEY": KEY, "RETINUE_MODEL__CHEAP": "other"}
    before = session.json("daemon", "start", env=shell)["pid"]
    done = session.run("service", "install", "--yes", "--json", env=shell)

    assert json.loads(done.stdout)["pid"] == int(session.show("MainPID")) != before
    session.execute("test", "!", "-e", f"/proc/{before}")
    assert session.json("daemon", "status")["home"] == str(session.home)
    assert (
        session.systemctl("is-enabled", "retinue.service", "retinue.socket") == "enabled\nenabled"
    )
    assert "RETINUE_MODEL__CHEAP" in done.stderr and "enable-linger" in done.stderr
    assert KEY in (session.home / "secrets.env").read_text()
    assert KEY not in session.systemctl("cat", "retinue.service") + done.stdout + done.stderr
    verified = session.execute("systemd-analyze", "--user", "verify", "retinue.service")
    assert "retinue" not in verified.stderr


def test_the_first_connection_starts_the_daemon_but_status_and_stop_do_not(user):
    for env in ({}, LIKE_CRON):
        user.run("daemon", "stop", env=env)
        user.run("daemon", "status", env=env, status=69)
        assert "not running" in user.run("daemon", "stop", env=env).stdout
        assert user.show("ActiveState") == "inactive"
        assert user.show("SubState", "retinue.socket") == "listening"
        assert user.json("daemon", "start", env=env)["pid"] == int(user.show("MainPID"))


def test_a_knowledge_base_query_runs_in_its_sandbox(user):
    notes = user.put(user.user / "vault/boiler.md", "Serviced in March.\n")
    outside = user.put(user.user / "canary.md", "chirp")
    user.run("kb", "add", "house", notes.parent, "--write", "--shell")
    user.api.script(
        reply(tool("file_read", path="boiler.md"), tool("file_write", path="new.md", content="Hi")),
        reply(tool("shell", command=f"cat {outside}; env")),
        "In March.",
    )
    assert "In March." in user.run("kb", "query", "house", "When?", "--write").stdout

    seen = sent(user.api.requests[-1])
    assert "Serviced in March" in seen and notes.with_name("new.md").read_text() == "Hi"
    assert "Permission denied" in seen and "chirp" not in seen
    assert "TMPDIR=" in seen
    assert not any(name in seen for name in ("NOTIFY_SOCKET", "LISTEN_", "WATCHDOG_"))


def test_the_journal_has_each_turn_with_its_fields_and_none_of_its_words(user):
    user.run("agent", "create", "scribe")
    with user.spawn(*user.retinue, "logs", "--follow", "--json", "-n", 1) as follower:
        follower.stdout.readline()
        user.api.script("A private answer")
        answer = user.json("chat", "-a", "scribe", "A private question")
        followed = next(entry for entry in map(json.loads, follower.stdout) if entry["agent"])
        follower.stdout.close()
        user.systemctl("reload", "retinue.service")  # its next line has nowhere to go

    assert (followed["agent"], followed["session"]) == ("scribe", answer["session"])
    assert user.json("logs", "-a", "scribe")["entries"] == [followed]
    [entry] = user.journal("RETINUE_AGENT=scribe")
    assert entry["RETINUE_SESSION"] == answer["session"] and "completed" in entry["MESSAGE"]
    everything = json.dumps(user.journal())
    assert "A private" not in everything and KEY not in everything
    assert not any("scribe" in file.read_text() for file in user.home.glob("logs/*"))


def test_reload_keeps_the_process(user):
    pid = user.json("daemon", "start")["pid"]
    before = logged(user).count("reloaded the settings")
    user.systemctl("reload", "retinue.service")
    wait_until(lambda: logged(user).count("reloaded the settings") > before)
    assert user.json("daemon", "status")["pid"] == pid


def test_stop_settles_a_running_turn_and_leaves_no_process(user):
    command = "(trap '' TERM; setsid sleep 9876 &); sleep 9876"
    user.api.script(reply("Half an answer.", tool("shell", command=command)))
    chat = user.spawn(*user.retinue, "chat", "--json", "Go")
    wait_until(lambda: user.processes().count("sleep 9876 ") == 2)
    user.systemctl("stop", "retinue.service")

    assert user.processes() == []
    assert user.show("Result") == "success"
    answer = json.loads(chat.communicate(timeout=PATIENCE)[0])
    assert answer["status"] == "cancelled"
    assert "Half an answer." in user.run("session", "show", answer["session"]).stdout


def test_the_watchdog_spares_a_live_daemon_and_restarts_a_frozen_one(user):
    restart_with(user, "WatchdogSec=3")
    pid = user.json("daemon", "status")["pid"]
    wait_until(lambda: user.json("daemon", "status")["uptime"] > 4)
    assert user.show("MainPID") == str(pid)

    user.execute("sh", "-c", f"kill -STOP {pid}")
    wait_until(lambda: user.show("NRestarts") == "1" and user.show("ActiveState") == "active")
    assert user.json("daemon", "status")["pid"] != pid
    assert any("Watchdog timeout" in text for text in logged(user))


def test_bad_settings_give_the_client_their_cause_and_cause_no_loop(user):
    user.run("daemon", "stop")
    settings = user.put(user.home / "config.toml", "[model]\nbakend = 'local'\n")
    try:
        for _ in range(2):
            assert "bakend" in user.run("chat", "Hello", status=78).stderr
            wait_until(lambda: user.show("ActiveState") == "failed")
        assert user.show("ExecMainStatus") == "78"
        assert user.show("SubState", "retinue.socket") == "listening"
        assert sum("bakend" in text for text in logged(user)) == 2
    finally:
        settings.unlink()
    assert user.json("daemon", "start")["pid"] == int(user.show("MainPID"))


def test_a_credential_serves_as_the_key(user):
    file = user.put(user.user / "key", "dummy-credential\n")
    restart_with(user, f"LoadCredential=ANTHROPIC_API_KEY:{file}")
    user.run("chat", "Hello")
    assert user.api.headers["authorization"] == "Bearer dummy-credential"


def test_without_the_extra_the_service_works_all_the_same(user):
    (hidden := user.packages / "systemd.py").write_text("raise ImportError\n")
    try:
        user.systemctl("restart", "retinue.service")
        started = f"as process {user.show('MainPID')}"
        assert logged(user)[-1].endswith(started)
        wait_until(lambda: any(entry["MESSAGE"].endswith(started) for entry in user.journal()))
    finally:
        hidden.unlink()
    assert sum(text.endswith(started) for text in logged(user)) == 1


@pytest.mark.parametrize("env", [{}, LIKE_CRON], ids=["at the same path", "elsewhere"])
def test_at_login_the_service_takes_over_from_a_daemon_started_meanwhile(user, env):
    user.systemctl("stop", "retinue.socket", "retinue.service")
    before = user.json("daemon", "start", env=env)["pid"]
    user.systemctl("start", "retinue.service")
    assert user.json("daemon", "status")["pid"] == int(user.show("MainPID")) != before
    assert user.show("NRestarts") == "0"


def test_another_homes_units_are_replaced_only_on_request_and_uninstall_removes_them(user):
    other = {"RETINUE_HOME": str(user.user / "other")}
    text = (user.units / "retinue.service").read_text()
    for verb in ("install", "uninstall"):
        assert str(user.home) in user.run("service", verb, env=other, status=1).stderr
    assert (user.units / "retinue.service").read_text() == text

    pid = user.json("service", "install", "--yes", env=other)["pid"]
    assert user.json("daemon", "status", env=other)["pid"] == pid
    user.run("daemon", "status", status=69)

    user.run("service", "uninstall", env=other)
    assert not list(user.units.rglob("retinue.s*[et]")) and user.processes() == []
    user.run("daemon", "start", env=other)
    assert user.processes() == []
    user.run("daemon", "stop", env=other)


def test_a_config_folder_that_only_the_shell_knows_of_serves_too(user):
    user.run("service", "uninstall")
    shell = {"XDG_CONFIG_HOME": str(user.user / "dotfiles")}
    assert user.json("service", "install", env=shell)["pid"] == int(user.show("MainPID"))
    user.run("service", "uninstall", env=shell)
    assert not list(user.units.rglob("retinue.s*[et]")) and user.processes() == []
