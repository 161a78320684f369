"""The proxy behind TLS, where it speaks HTTP/2 to each client that offers it, and HTTP/1.1 to the others."""

from __future__ import annotations

import contextlib
import functools
import http.client
import queue
import select
import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import h2.config
import h2.connection
import h2.errors
import h2.events
import h2.exceptions

from .cluster import Cluster
from .proxy import Connection, Headers, Http1Handler, Loss, Proxy, shut_down

RESET_CODES = {Loss.RESET: h2.errors.ErrorCodes.INTERNAL_ERROR, Loss.REFUSAL: h2.errors.ErrorCodes.REFUSED_STREAM}


def _readable(sock: socket.socket, milliseconds: int | None) -> bool:
    poller = select.poll()
    poller.register(sock, select.POLLIN)
    return bool(poller.poll(milliseconds))


_idle_threads: list[queue.SimpleQueue[Callable[[], None]]] = []


def _run_aside(task: Callable[[], None]) -> None:
    """On a thread that does nothing else meanwhile. Starting one would cost more than most requests do."""

    def work(tasks: queue.SimpleQueue[Callable[[], None]]) -> None:
        while True:
            tasks.get()()
            _idle_threads.append(tasks)

    try:
        tasks = _idle_threads.pop()
    except IndexError:
        tasks = queue.SimpleQueue()
        threading.Thread(target=work, args=(tasks,), daemon=True).start()
    tasks.put(task)


class Http2Proxy(Proxy):
    """It has the API server's certificate. A client may show one of those in `client_ca`, or one that they signed."""

    def __init__(
        self, cluster: Cluster, client_ca: Path | None = None, address: tuple[str, int] = ("127.0.0.1", 0)
    ) -> None:
        self.connections: list[Connection] = []
        self._idle: list[http.client.HTTPSConnection] = []
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(cluster.ca_file, cluster.dir / "serving.key")
        self._tls.set_alpn_protocols(["h2", "http/1.1"])
        if client_ca:
            self._tls.verify_mode = ssl.CERT_OPTIONAL
            self._tls.load_verify_locations(client_ca)
        super().__init__(cluster.api, address)
        self.url = self.url.replace("http:", "https:")

    def close(self) -> None:
        super().close()
        for upstream in self._idle:
            upstream.close()

    @contextlib.contextmanager
    def upstream(self) -> Iterator[http.client.HTTPSConnection]:
        """Lends a connection to the API server. Streams share these, since a handshake each would cost the most."""
        try:
            upstream = self._idle.pop()
        except IndexError:
            upstream = self.api.connect(timeout=None)
        if upstream.sock and _readable(upstream.sock, 0):  # The server has closed it.
            upstream.close()
        yield upstream
        self._idle.append(upstream)

    def _converse(self, sock: socket.socket) -> None:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with self._tls.wrap_socket(sock, server_side=True) as secured:
            subject = dict(pair for part in (secured.getpeercert() or {}).get("subject", ()) for pair in part)
            record = Connection(secured.selected_alpn_protocol() or "http/1.1", subject.get("commonName"))
            self.connections.append(record)
            if record.protocol == "h2":
                _Session(self, secured, record).run()
            else:
                Http1Handler(self, secured, record)


class _Session:
    """One connection. A thread reads it, and each request is answered by a thread of its own."""

    def __init__(self, proxy: Http2Proxy, sock: ssl.SSLSocket, record: Connection) -> None:
        self.sock, self.record = sock, record
        self._proxy = proxy
        self._h2 = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False, header_encoding="utf-8"))
        self._arriving: dict[int, tuple[dict[str, str], bytearray]] = {}
        # Guards `_h2`, and `sock` too: two threads cannot be in one TLS connection at once.
        self._turn = threading.Condition()

    def run(self) -> None:
        try:
            with self.frames() as frames:
                frames.initiate_connection()
            while _readable(self.sock, None):
                with self.frames() as frames:
                    data = self._receive()
                    for event in () if self.record.silent else frames.receive_data(data):
                        self._handle(event)
                    self._turn.notify_all()
        finally:
            with self._turn:
                self.record.closed = True
                self._turn.notify_all()

    @contextlib.contextmanager
    def frames(self) -> Iterator[h2.connection.H2Connection]:
        """Sends what the block has queued."""
        with self._turn:
            try:
                yield self._h2
            except h2.exceptions.ProtocolError as error:
                raise BrokenPipeError(error) from error
            self._flush()

    def send(self, stream: int, data: bytes) -> None:
        """As fast as the client's windows allow."""
        with self.frames() as frames:
            while data:
                if stream not in frames.streams or frames.streams[stream].closed:
                    raise BrokenPipeError("the stream was reset")
                room = min(frames.local_flow_control_window(stream), frames.max_outbound_frame_size)
                if room > 0:
                    frames.send_data(stream, data[:room])
                    data = data[room:]
                else:
                    self._flush()
                    self._turn.wait()

    def _flush(self) -> None:
        data = self._h2.data_to_send()
        if self.record.closed:
            raise BrokenPipeError("the connection has ended")
        if data and not self.record.silent:
            self.sock.sendall(data)

    def _receive(self) -> bytes:
        """One TLS record, or nothing where only a part of one has come."""
        self.sock.setblocking(False)
        try:
            if data := self.sock.recv(1 << 16):
                return data
            raise ConnectionResetError("the client has closed the connection")
        except ssl.SSLWantReadError:
            return b""
        finally:
            self.sock.setblocking(True)

    def _handle(self, event: h2.events.Event) -> None:
        match event:
            case h2.events.RequestReceived():
                self._arriving[event.stream_id] = dict(event.headers), bytearray()
            case h2.events.DataReceived():
                self._arriving[event.stream_id][1].extend(event.data)
                self._h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            case h2.events.StreamEnded():
                request = self._arriving.pop(event.stream_id)
                _run_aside(functools.partial(self._serve, event.stream_id, *request))
            case h2.events.PingReceived():
                self.record.pings += 1

    def _serve(self, stream: int, fields: dict[str, str], body: bytearray) -> None:
        headers = {name: value for name, value in fields.items() if name[0] != ":"} | {"host": fields[":authority"]}
        with self._proxy.upstream() as upstream:
            self._proxy.serve(fields[":method"], fields[":path"], headers, bytes(body), _Stream(self, stream), upstream)


class _Stream:
    def __init__(self, session: _Session, number: int) -> None:
        self._session, self._number, self.connection = session, number, session.record

    def reply(self, status: int, headers: Headers, body: bytes) -> None:
        self._begin(status, [*headers, ("content-length", str(len(body)))])
        self.write(body)
        self.end_stream()

    def begin_stream(self, headers: Headers) -> None:
        self._begin(200, headers)

    def write(self, chunk: bytes) -> None:
        self._session.send(self._number, chunk)
        if self.connection.silent:
            raise BrokenPipeError("the connection is dead")

    def end_stream(self) -> None:
        with self._session.frames() as frames:
            frames.end_stream(self._number)

    def cut(self, loss: Loss) -> None:
        if loss is Loss.CONNECTION:
            shut_down(self._session.sock)
            return
        with contextlib.suppress(OSError), self._session.frames() as frames:
            frames.reset_stream(self._number, RESET_CODES[loss])

    def _begin(self, status: int, headers: Headers) -> None:
        with self._session.frames() as frames:
            frames.send_headers(self._number, [(":status", str(status)), *headers])
