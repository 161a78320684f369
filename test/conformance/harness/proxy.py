"""A loopback proxy between a manager and the API server that records requests and injects faults."""

from __future__ import annotations

import contextlib
import enum
import http.client
import json
import re
import socket
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Protocol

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
FOR_EVER = float("inf")

Headers = Sequence[tuple[str, str]]


class Loss(enum.Enum):
    """How a reply is lost. Over HTTP/1.1, each of them ends the connection."""

    RESET = enum.auto()
    # The stream is reset with the code that says that the server has not acted on it.
    REFUSAL = enum.auto()
    CONNECTION = enum.auto()


@dataclass(eq=False)
class Connection:
    """`client` is the common name in the client's certificate. `silent` makes HTTP/2 drop all that is sent."""

    protocol: str = "http/1.1"
    client: str | None = None
    silent: bool = False
    closed: bool = False
    pings: int = 0


@dataclass
class Request:
    """`line` is "VERB path?query", where VERB is WATCH for a GET that watches."""

    line: str
    headers: dict[str, str]
    body: bytes
    connection: Connection = field(default_factory=Connection)
    at: float = field(default_factory=time.monotonic)
    # The API server's, or that of a rule which answered in its place.
    status: int | None = None
    ended_at: float = FOR_EVER
    # The body of the API server's reply, where a rule kept that back.
    withheld: bytes = field(default=b"", repr=False)
    # The pieces of a watch that were passed on, and when.
    events: list[tuple[float, bytes]] = field(default_factory=list, repr=False)


@dataclass
class Rule:
    """Applies to the next `times` requests whose line matches; `lift` ends it.

    With `forward`, the API server gets the request before the rule holds it, fails it or loses its reply.
    """

    pattern: str
    forward: bool = False
    hold: bool = False
    status: int | None = None
    loss: Loss | None = None
    headers: Headers = field(default=(), repr=False)
    redirect: str | None = None
    times: float = FOR_EVER
    hits: int = 0
    lifted: threading.Event = field(default_factory=threading.Event)

    def lift(self) -> None:
        self.lifted.set()


class Channel(Protocol):
    """The way back to the sender of one request. Writing to a broken one raises OSError."""

    connection: Connection

    def reply(self, status: int, headers: Headers, body: bytes) -> None: ...
    def begin_stream(self, headers: Headers) -> None: ...
    def write(self, chunk: bytes) -> None: ...
    def end_stream(self) -> None: ...
    def cut(self, loss: Loss) -> None: ...


def shut_down(sock: socket.socket) -> None:
    """Wakes all threads that wait on it. That of an SSLSocket would also let them go on in plain text."""
    with contextlib.suppress(OSError):
        socket.socket.shutdown(sock, socket.SHUT_RDWR)


class Proxy:
    """Speaks HTTP/1.1 without TLS. `Http2Proxy` has the same rules and records."""

    def __init__(self, api: Api, address: tuple[str, int] = ("127.0.0.1", 0)) -> None:
        self.api = api
        self.requests: list[Request] = []
        self._rules: list[Rule] = []
        self._stalls: list[Rule] = []
        self._rewrites: list[tuple[bytes, bytes]] = []
        self._watches: dict[Callable[[], None], Request] = {}
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(address, lambda sock, *_: self._converse(sock), bind_and_activate=False)
        self._server.request_queue_size = 512
        self._server.server_bind()
        self._server.server_activate()
        self._server.handle_error = lambda *_: None  # peers vanish by design
        self.url = f"http://{address[0]}:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        for rule in self._rules + self._stalls:
            rule.lift()
        self._server.shutdown()
        self._server.server_close()
        self.cut_watches("")

    def seen(self, pattern: str, since: float = 0) -> list[Request]:
        return [r for r in list(self.requests) if r.at >= since and re.search(pattern, r.line)]

    def fail(
        self, pattern: str, status: int, times: float = FOR_EVER, retry_after: int | None = None, stored: bool = False
    ) -> Rule:
        """Answers matching requests with a Status error that names no object; with `stored`, after forwarding them."""
        headers = [] if retry_after is None else [("Retry-After", str(retry_after))]
        return self._add(self._rules, Rule(pattern, forward=stored, status=status, headers=headers, times=times))

    def hold(self, pattern: str, times: float = FOR_EVER) -> Rule:
        """Keeps matching requests waiting, and forwards them once lifted."""
        return self._add(self._rules, Rule(pattern, hold=True, times=times))

    def lose_reply(self, pattern: str, times: float = 1, loss: Loss = Loss.RESET, hold: bool = False) -> Rule:
        """Forwards matching requests, then breaks off in place of the reply; with `hold`, only once lifted."""
        return self._add(self._rules, Rule(pattern, forward=True, hold=hold, loss=loss, times=times))

    def add_headers(self, pattern: str, headers: Headers) -> Rule:
        """Adds them to the API server's replies."""
        return self._add(self._rules, Rule(pattern, headers=headers))

    def redirect(self, pattern: str, origin: str, times: float = FOR_EVER) -> Rule:
        """Sends matching requests to the same path at `origin`, with a 307."""
        return self._add(self._rules, Rule(pattern, status=307, redirect=origin, times=times))

    def rewrite(self, old: bytes, new: bytes) -> None:
        """Replaces bytes in the replies, unless these are compressed or a watch's pieces part them."""
        self._rewrites.append((old, new))

    def stall_watches(self, pattern: str) -> Rule:
        """Delays the events of matching watches until lifted: the manager's cache goes stale."""
        return self._add(self._stalls, Rule(pattern))

    def cut_watches(self, pattern: str) -> None:
        """Breaks the matching open watches; stalled events are lost."""
        for cut, request in self._watches.copy().items():
            if re.search(pattern, request.line):
                cut()

    def serve(
        self,
        method: str,
        path: str,
        headers: dict[str, str],
        body: bytes,
        channel: Channel,
        upstream: http.client.HTTPSConnection,
    ) -> None:
        """Records and answers one request, and leaves `upstream` fit for the next."""
        watching = method == "GET" and re.search(r"[?&]watch=(true|1)(&|$)", path)
        request = Request(f"{'WATCH' if watching else method} {path}", headers, body, channel.connection)
        self.requests.append(request)
        rule = self._take_rule(request) or Rule("")
        try:
            if rule.hold and not rule.forward:
                rule.lifted.wait()
            if rule.status and not rule.forward:
                request.status = rule.status
                return _refuse(rule, path, channel)
            forwarded = {name: value for name, value in headers.items() if name not in HOP_BY_HOP}
            upstream.request(method, path, body or None, forwarded | {"authorization": self.api.authorization})
            response = upstream.getresponse()
            request.status = response.status
            if rule.forward:
                if watching:
                    upstream.close()
                else:
                    request.withheld = response.read()
                if rule.hold:
                    rule.lifted.wait()
                return channel.cut(rule.loss) if rule.loss else _refuse(rule, path, channel)
            passed = [each for each in response.getheaders() if each[0].lower() not in HOP_BY_HOP] + [*rule.headers]
            if watching and response.status == 200:
                self._stream(request, response, passed, channel, upstream.sock)
            else:
                channel.reply(response.status, passed, self._rewritten(response.read()))
        except (OSError, http.client.HTTPException):
            upstream.close()
            channel.cut(Loss.RESET)
        finally:
            request.ended_at = time.monotonic()

    def _converse(self, sock: socket.socket) -> None:
        Http1Handler(self, sock, Connection())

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

    def _rewritten(self, data: bytes) -> bytes:
        for old, new in self._rewrites:
            data = data.replace(old, new)
        return data

    def _stream(
        self,
        request: Request,
        response: http.client.HTTPResponse,
        headers: Headers,
        channel: Channel,
        source: socket.socket,
    ) -> None:
        def cut() -> None:
            channel.cut(Loss.RESET)
            shut_down(source)

        self._watches[cut] = request
        try:
            channel.begin_stream(headers)
            while chunk := response.read1(1 << 16):
                for stall in self._stalls:
                    if re.search(stall.pattern, request.line):
                        stall.lifted.wait()
                channel.write(self._rewritten(chunk))
                request.events.append((time.monotonic(), chunk))
            channel.end_stream()
        finally:
            del self._watches[cut]


def _refuse(rule: Rule, path: str, channel: Channel) -> None:
    status = {
        "apiVersion": "v1",
        "kind": "Status",
        "status": "Failure",
        "code": rule.status,
        "reason": REASONS.get(rule.status, ""),
        "message": "injected fault",
    }
    headers = [("Content-Type", "application/json"), *rule.headers]
    if rule.redirect:
        headers.append(("Location", rule.redirect + path))
    channel.reply(rule.status, headers, json.dumps(status).encode())


class Http1Handler(BaseHTTPRequestHandler):
    """Serves a connection until it ends."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, proxy: Proxy, sock: socket.socket, record: Connection) -> None:
        self._proxy, self._channel = proxy, _Http1Channel(self, record)
        try:
            with contextlib.closing(proxy.api.connect(timeout=None)) as self._upstream:
                super().__init__(sock, None, None)
        finally:
            record.closed = True

    def log_message(self, *_: object) -> None:
        pass

    def serve(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self._proxy.serve(self.command, self.path, headers, body, self._channel, self._upstream)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve


class _Http1Channel:
    def __init__(self, handler: BaseHTTPRequestHandler, connection: Connection) -> None:
        self._handler, self.connection = handler, connection

    def reply(self, status: int, headers: Headers, body: bytes) -> None:
        self._begin(status, [*headers, ("Content-Length", str(len(body)))])
        self._handler.wfile.write(body)

    def begin_stream(self, headers: Headers) -> None:
        self._begin(200, [*headers, ("Transfer-Encoding", "chunked")])

    def write(self, chunk: bytes) -> None:
        self._handler.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def end_stream(self) -> None:
        self.write(b"")

    def cut(self, _loss: Loss) -> None:
        self._handler.close_connection = True
        shut_down(self._handler.connection)

    def _begin(self, status: int, headers: Headers) -> None:
        self._handler.send_response(status)
        for name, value in headers:
            self._handler.send_header(name, value)
        self._handler.end_headers()
