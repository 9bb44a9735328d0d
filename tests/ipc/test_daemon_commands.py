import os
import select
from concurrent.futures import ThreadPoolExecutor

from retinue.agents.sandbox import kernel


def test_status_and_stop_start_nothing(home):
    assert "daemon start" in home.run("daemon", "status", status=69).stderr
    assert "not running" in home.run("daemon", "stop").stdout
    assert not (home.path / "run").exists()


def test_racing_clients_share_one_detached_daemon_and_stop_waits_for_it(home):
    with ThreadPoolExecutor() as pool:
        [pid] = set(pool.map(lambda _: home.json("daemon", "start")["pid"], range(3)))
    assert os.getsid(pid) == pid and os.readlink(f"/proc/{pid}/cwd") == "/"
    process = kernel.pidfd_open(pid)
    home.run("daemon", "stop")
    assert select.select([process], [], [], 0)[0]
    os.close(process)
    home.run("daemon", "status", status=69)


def test_bad_settings_show_their_cause(home):
    (home.path / "config.toml").write_text("[model]\nbakend = 'local'\n")
    stderr = home.run("chat", "hi", status=78).stderr
    assert "config.toml" in stderr and "bakend" in stderr


def test_a_client_that_expects_the_socket_elsewhere_finds_it_through_the_lock(agent, tmp_path):
    elsewhere = {"XDG_RUNTIME_DIR": str(tmp_path), "RETINUE_SOCKET": ""}
    pid = agent.json("daemon", "start")["pid"]
    assert agent.json("daemon", "status", env=elsewhere)["pid"] == pid


def test_a_setting_that_the_daemon_lacks_is_pointed_out(agent):
    done = agent.run("agent", "list", env={"RETINUE_MODEL__CHEAP": "other"})
    assert done.stderr.count("RETINUE_MODEL__CHEAP") == 1
