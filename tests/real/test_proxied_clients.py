"""Each client, against a server on loopback that only a proxy can reach."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from retinue.agents.backends.local.obtain import obtain
from retinue.agents.sandbox.supervisor import Supervisor
from tests.agents.mcp import test_servers as mcp
from tests.support.botapi import TOKEN, BotApi
from tests.support.home import AgentUnderTest
from tests.support.proxy import AWKWARD, behind_proxy, proxy_to


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        for name, value in {"ETag": "a", "X-Repo-Commit": "a" * 40, "Content-Length": "4"}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"GGUF")


@pytest.mark.parametrize(("scheme", "protocol"), [("socks://", "socks5"), ("", "http")])
async def test_a_download_goes_through_the_proxy(tmp_path, monkeypatch, scheme, protocol):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
        with proxy_to(url := f"http://127.0.0.1:{hub.server_port}") as (address, spoken):
            clean = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path), "no_proxy": "[::1]"}
            through = {"HF_ENDPOINT": behind_proxy(url), "ALL_PROXY": scheme + address}
            monkeypatch.setattr("os.environ", clean | through)
            source = await obtain(["a/b/c.gguf"], tmp_path, Supervisor(tmp_path), print)
        hub.shutdown()
    assert (source.path.read_bytes(), set(spoken)) == (b"GGUF", {protocol})


def test_the_model_is_reached_through_socks(home, api):
    with proxy_to(api.url) as (address, spoken):
        home.env.update(ALL_PROXY=f"socks://{address}", NO_PROXY=AWKWARD)
        home.env["ANTHROPIC_BASE_URL"] = behind_proxy(api.url)
        api.script("Through.")
        assert home.connect().chat()["text"] == "Through."
    assert set(spoken) == {"socks5"}


def test_an_mcp_server_is_reached_through_socks_and_the_model_past_it(home, api):
    with ThreadingHTTPServer(("127.0.0.1", 0), mcp.Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.02,), daemon=True).start()
        with proxy_to(url := f"http://127.0.0.1:{http.server_port}") as (address, _):
            home.env.update(all_proxy=f"socks://{address}", no_proxy="127.0.0.0/31")
            headers = {"Authorization": f"Bearer {mcp.TOKEN}"}
            agent = AgentUnderTest(home, "work")
            mcp.configure(agent, s={"url": behind_proxy(url), "headers": headers, "allow": ["*"]})
            assert mcp.use(agent, api, "echo", text="through") == "through"
            agent.close()
        http.shutdown()


def test_telegram_is_reached_through_socks(home):
    with BotApi() as telegram, proxy_to(telegram.url) as (address, _):
        home.env.update(ALL_PROXY=f"socks://{address}", NO_PROXY=AWKWARD)
        home.env["RETINUE_TELEGRAM__API_URL"] = behind_proxy(telegram.url)
        telegram.say(home.connect().call("telegram/pair", token=TOKEN)["code"])
        assert "Paired" in telegram.hear()["text"]
