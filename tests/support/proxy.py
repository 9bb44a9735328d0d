"""A proxy on loopback that speaks SOCKS5 and HTTP, and leads only to one port of 127.0.0.1."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

AWKWARD = "[::1],fd00::/64,::1/128, .corp"  # httpx 0.28 fails on the first three
HIDDEN = "127.0.0.2"  # nothing listens there, so only the proxy can stand in for it


def behind_proxy(url):
    return url.replace("127.0.0.1", HIDDEN)


@contextmanager
def proxy_to(url):
    """Gives its `host:port`, and the list of the protocols that its clients have spoken."""
    spoken = []

    class Handler(BaseRequestHandler):
        def handle(self):
            client = self.request
            with suppress(OSError):
                if first := client.recv(65536):
                    with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as server:
                        spoken.append("socks5" if first[0] == 5 else "http")
                        _relay(client, server, first)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{proxy.server_address[1]}", spoken
        finally:
            proxy.shutdown()


def _relay(client, server, data):
    if data[0] == 5:
        client.sendall(b"\5\0")
        client.recv(512)
        client.sendall(b"\5\0\0\1" + bytes(6))
        data = client.recv(65536)
    elif data.startswith(b"CONNECT"):
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        data = client.recv(65536)
    origin = b" http://%s:%d/" % (HIDDEN.encode(), server.getpeername()[1])
    source = client
    while data:
        (server if source is client else client).sendall(data.replace(origin, b" /", 1))
        source = select.select([client, server], [], [])[0][0]
        data = source.recv(65536)
