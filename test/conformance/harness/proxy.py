"""A loopback proxy between a manager and the API server that records requests and injects faults."""

from __future__ import annotations

import contextlib
import http.client
import json
import re
import socket
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .api import Api

REASONS = {
    403: "Forbidden",
    404: "NotFound",
    409: "Conflict",
    410: "Expired",
    429: "TooManyRequests",
    500: "InternalError",
    503: "ServiceUnavailable",
}
HOP_BY_HOP = {"connection", "content-length", "host", "transfer-encoding", "authorization", "date", "server"}


@dataclass
class Request:
    """`line` is "VERB path?query", where VERB is WATCH for a GET that watches."""

    line: str
    headers: dict[str, str]
    body: bytes
    at: float = field(default_factory=time.monotonic)
    status: int | None = None


@dataclass
class Rule:
    """Applies to the next `times` requests whose line matches; `lift` ends it."""

    pattern: str
    status: int | None = None
    retry_after: int | None = None
    hold: bool = False
    lose_reply: bool = False
    times: float = float("inf")
    hits: int = 0
    lifted: threading.Event = field(default_factory=threading.Event)

    def lift(self) -> None:
        self.lifted.set()


class Proxy:
    def __init__(self, api: Api) -> None:
        self.api = api
        self.requests: list[Request] = []
        self._rules: list[Rule] = []
        self._stalls: list[Rule] = []
        self._watches: list[tuple[Request, socket.socket]] = []
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._server.request_queue_size = 512
        self._server.server_bind()
        self._server.server_activate()
        self._server.proxy = self
        self._server.handle_error = lambda *_: None  # peers vanish by design
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        for rule in self._rules + self._stalls:
            rule.lift()
        self._server.shutdown()
        self._server.server_close()
        self.cut_watches("")

    def seen(self, pattern: str, since: float = 0) -> list[Request]:
        return [r for r in list(self.requests) if r.at >= since and re.search(pattern, r.line)]

    def fail(self, pattern: str, status: int, times: float = float("inf"), retry_after: int | None = None) -> Rule:
        """Answers matching requests with a Status error."""
        return self._add(self._rules, Rule(pattern, status=status, times=times, retry_after=retry_after))

    def hold(self, pattern: str, times: float = float("inf")) -> Rule:
        """Keeps matching requests waiting, and forwards them once lifted."""
        return self._add(self._rules, Rule(pattern, hold=True, times=times))

    def lose_reply(self, pattern: str, times: float = 1) -> Rule:
        """Forwards matching requests, then drops the connection in place of the reply."""
        return self._add(self._rules, Rule(pattern, lose_reply=True, times=times))

    def stall_watches(self, pattern: str) -> Rule:
        """Delays the events of matching watches until lifted: the manager's cache goes stale."""
        return self._add(self._stalls, Rule(pattern))

    def cut_watches(self, pattern: str) -> None:
        """Breaks the matching open watches; stalled events are lost."""
        for request, connection in list(self._watches):
            if re.search(pattern, request.line):
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    def _add(self, rules: list[Rule], rule: Rule) -> Rule:
        rules.append(rule)
        return rule

    def _take_rule(self, request: Request) -> Rule | None:
        with self._lock:
            for rule in self._rules:
                if not rule.lifted.is_set() and rule.hits < rule.times and re.search(rule.pattern, request.line):
                    rule.hits += 1
                    return rule
        return None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    upstream: http.client.HTTPSConnection | None = None

    def log_message(self, *_: object) -> None:
        pass

    def finish(self) -> None:
        if self.upstream:
            self.upstream.close()
        super().finish()

    def serve(self) -> None:
        proxy: Proxy = self.server.proxy
        watching = self.command == "GET" and re.search(r"[?&]watch=(true|1)(&|$)", self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(f"{'WATCH' if watching else self.command} {self.path}", headers, body)
        proxy.requests.append(request)

        rule = proxy._take_rule(request)
        if rule and rule.status:
            request.status = rule.status
            return self._refuse(rule)
        if rule and rule.hold:
            rule.lifted.wait()

        forwarded = {name: value for name, value in headers.items() if name not in HOP_BY_HOP}
        self.upstream = self.upstream or proxy.api.connect(timeout=None)
        self.upstream.request(
            self.command, self.path, body or None, forwarded | {"authorization": proxy.api.authorization}
        )
        response = self.upstream.getresponse()
        request.status = response.status
        if rule and rule.lose_reply:
            self.close_connection = True
        elif watching and response.status == 200:
            self._stream(proxy, request, response)
        else:
            self._reply(response.status, response.getheaders(), response.read())

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def _refuse(self, rule: Rule) -> None:
        status = {
            "apiVersion": "v1",
            "kind": "Status",
            "status": "Failure",
            "code": rule.status,
            "reason": REASONS.get(rule.status, ""),
            "message": "injected fault",
        }
        headers = [("Content-Type", "application/json")]
        if rule.retry_after is not None:
            headers.append(("Retry-After", str(rule.retry_after)))
        self._reply(rule.status, headers, json.dumps(status).encode())

    def _begin(self, status: int, headers: list[tuple[str, str]], framing: tuple[str, str]) -> None:
        self.send_response(status)
        for name, value in headers:
            if name.lower() not in HOP_BY_HOP:
                self.send_header(name, value)
        self.send_header(*framing)
        self.end_headers()

    def _reply(self, status: int, headers: list[tuple[str, str]], body: bytes) -> None:
        self._begin(status, headers, ("Content-Length", str(len(body))))
        self.wfile.write(body)

    def _stream(self, proxy: Proxy, request: Request, response: http.client.HTTPResponse) -> None:
        proxy._watches += [(request, self.connection), (request, self.upstream.sock)]
        self._begin(200, response.getheaders(), ("Transfer-Encoding", "chunked"))
        while chunk := response.read1(1 << 16):
            for stall in proxy._stalls:
                if re.search(stall.pattern, request.line):
                    stall.lifted.wait()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")
