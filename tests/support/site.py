"""A web server on loopback, and the ways in which one can misbehave."""

import threading
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self


class Site(ThreadingHTTPServer):
    """`routes` maps a path to a body, or to a function that is given the request."""

    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Request)
        self.routes: dict[str, bytes | Callable[[Request], object]] = {}
        self.hits, self.closing = Counter[str](), threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: object) -> None:
        """A client that hangs up is expected."""


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Site

    def do_GET(self) -> None:
        self.server.hits[self.path] += 1
        route = self.server.routes.get(self.path, self.server.routes.get(self.path.split("?")[0]))
        if callable(route):
            route(self)
        else:
            self.answer(404 if route is None else 200, route or b"")

    def answer(self, status: int, body: bytes = b"", headers: Mapping[str, object] = {}) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def stall(request: Request) -> None:
    request.server.closing.wait()


def drip(request: Request) -> None:
    request.answer(200, headers={"Content-Length": 1 << 20})
    while not request.server.closing.wait(0.05):
        request.wfile.write(b".")


def cut_short(request: Request) -> None:
    request.close_connection = True
    request.answer(200, b"abc", {"Content-Length": 1000})


def endless(request: Request, headers: Mapping[str, object] = {}) -> None:
    request.answer(200, headers={"Content-Length": None, **headers})
    packer = zlib.compressobj(wbits=31) if headers else None
    while True:
        zeros = bytes(1 << 16)
        request.wfile.write(packer.compress(zeros) if packer else zeros)


def gzip_bomb(request: Request) -> None:
    endless(request, {"Content-Encoding": "gzip"})
