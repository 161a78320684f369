"""Input past a stated limit is refused in words, by a manager whose memory is capped."""

import contextlib
import http.server
import itertools
import json
import signal
import socket
import threading

from scenarios._garbage_collector import GC, POD, absent
from scenarios._runtime import ENDPOINTS, SecurePort, expect_action, expect_exit, folder, kubeconfig

from harness.scenario import beyond, path_of

MIB = 1 << 20
JSON = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n"
PROTOBUF = b"HTTP/1.1 200 OK\r\nContent-Type: application/vnd.kubernetes.protobuf\r\n\r\n"
JSON_LIST = JSON + b'{"kind":"List","metadata":{"resourceVersion":"1"},"items":['
# The envelope announces a terabyte.
PROTOBUF_LIST = PROTOBUF + b"k8s\0\x12\x80\x80\x80\x80\x80\x20"
NAMESPACES = "namespace-controller"
AS_JSON = "--kube-api-content-type=application/json"
TOO_LARGE = "larger than the limit of 32 MiB"
HEAD_TOO_LARGE = "limit of 1000 headers, 256 KiB in all and 100 KiB each"


def endless(start, piece):
    return lambda: itertools.chain([start], itertools.repeat(piece * (65536 // len(piece))))


def whole(reply):
    return lambda: [reply]


def field(number, content):
    """A protobuf field of bytes, whose length is padded to four."""
    size = len(content)
    return (
        bytes([number << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14 & 127 | 128, size >> 21]) + content
    )


class MockServer(http.server.ThreadingHTTPServer):
    """Sends the chunks of `reply()` to each request that contains `asked`, and an empty list to the others."""

    def __init__(self, asked, reply):
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                with contextlib.suppress(OSError):
                    for chunk in reply() if asked in self.requestline else [JSON_LIST + b"]}"]:
                        self.wfile.write(chunk)

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()


def start_capped(t, controller, *flags, mebibytes):
    """The kernel refuses it any address space past the cap."""
    command = [t.binary, f"--controllers={controller}", "--leader-elect=false", "--secure-port=0", *flags]
    cap = f'ulimit -s 8192 && ulimit -v {mebibytes * 1024} && exec "$@"'
    return t.launch(["sh", "-c", cap, "sh", *command])


def expect_refusal(t, asked, reply, words, controller=NAMESPACES, mebibytes=512):
    """A refusal that came only with the request's time-out would have other words."""
    with MockServer(asked, reply) as server, contextlib.ExitStack() as cleanup:
        cleanup.callback(server.shutdown)
        flags = f"--kubeconfig={t.cluster.kubeconfig(server.url)}", "--kube-api-qps=-1", "--concurrent-gc-syncs=1"
        manager = start_capped(t, controller, *flags, mebibytes=mebibytes)
        t.eventually(words, lambda: words in manager.log.read_text(errors="replace") or manager.exit_code, 90)
        assert manager.exit_code is None, words
        manager.stop()


def expect_failed_start(t, flag, text, words):
    """`text` is that of the flag's file, or None for one without end."""
    path = "/dev/zero"
    if text is not None:
        path = folder(t) / "input.yaml"
        path.write_text(text)
    manager = start_capped(t, ENDPOINTS, f"{flag}={path}", mebibytes=1024)
    assert expect_exit(t, manager, 90) > 0, words
    assert words in manager.log.read_text(), words


@beyond
def objects_and_frames_have_a_largest_size(t):
    for asked, reply in (
        ("limit=", endless(JSON_LIST + b'{"a":"', b"a")),
        ("limit=", endless(PROTOBUF_LIST + b"\x12\xff\xff\xff\x7f", b"a")),
        ("watch=", endless(JSON + b'{"type":"', b"a")),
        ("watch=", endless(PROTOBUF, b"\x7f")),
    ):
        expect_refusal(t, asked, reply, TOO_LARGE)


@beyond
def small_bytes_cannot_stand_for_a_huge_object(t):
    conditions = b'{"status":{"conditions":[' + b"{}," * 1_000_000 + b"{}]}}"
    for reply, words in (
        (JSON_LIST + b"[" * 4 * MIB + b"]" * 4 * MIB + b"]}", "nested deeper than the limit of 20000"),
        (JSON_LIST + b"[" + b"0," * 15 * MIB + b"0]]}", "more than the limit of 4000000 tokens"),
        (JSON_LIST + conditions + b"]}", "past the limit of 1000000 entries"),
        (PROTOBUF_LIST + field(2, field(3, b"\x12\0" * 15 * MIB)), "past the limit of 1000000 entries"),
    ):
        expect_refusal(t, "limit=", whole(reply), words)


@beyond
def list_without_end_is_given_up(t):
    item = field(2, field(1, field(1, b"a")))
    expect_refusal(t, "limit=", endless(PROTOBUF_LIST, item), "limit of 5000000 objects", mebibytes=1536)


@beyond
def list_of_large_objects_is_given_up_long_before(t):
    def reply():
        yield PROTOBUF_LIST
        for number in itertools.count():
            yield field(2, field(1, field(1, b"%d" % number + b"a" * MIB)))

    expect_refusal(t, "limit=", reply, "limit of 512 MiB of cached text", mebibytes=1024)


@beyond
def reply_heads_and_error_bodies_have_a_largest_size(t):
    ok = b"HTTP/1.1 200 OK\r\n"
    for reply, words in (
        (endless(b"HTTP/1.1 200 ", b"a"), HEAD_TOO_LARGE),
        (endless(b"", b"HTTP/1.1 100 Continue\r\n\r\n"), HEAD_TOO_LARGE),
        (endless(ok, b"X-Many: a\r\n"), HEAD_TOO_LARGE),
        (endless(ok + b"X-Long: ", b"a"), HEAD_TOO_LARGE),
        (endless(b"HTTP/1.1 500 Error\r\n\r\n", b"out of order "), "out of order"),
    ):
        expect_refusal(t, "limit=", reply, words)


@beyond
def discovery_has_a_largest_size(t):
    versions = whole(JSON + json.dumps({"versions": ["v1"] * 1_000_000}).encode())
    expect_refusal(t, "GET /api ", endless(JSON + b'{"versions":[', b'"v1",'), TOO_LARGE, GC)
    expect_refusal(t, "GET /api ", versions, "limit of 10000 group versions", GC)


@beyond
def config_files_have_a_largest_size(t):
    head = "apiVersion: skiff/v1alpha1\nkind: Configuration\ncontrollers: "
    for text, words in (
        (None, "larger than the limit"),
        (head + "a" * MIB, "larger than the limit of 1 MiB"),
        (head + "[" * 1_000_000, "limit of 500000 punctuation marks"),
        (head + "[" * 100_000, "nested too deeply"),
        (head + "[&a " + "a" * 1000 + ",*a" * 100_000 + "]", "limit of 10000 items"),
        (head + "&self [*self]", "must be a list of short strings"),
    ):
        expect_failed_start(t, "--config", text, words)


@beyond
def kubeconfigs_have_a_largest_size(t):
    expands = "expand past the limit of 128 MiB"
    user = "users: [{name: u, user: %s}]\n"
    for text, words in (
        (None, "larger than the limit of 16 MiB"),
        ("[" * 15 * MIB, "limit of 500000 punctuation marks"),
        ("[" * 499_000, "nested too deeply"),
        (f"a: &a {'a' * MIB}\n" + user % f"{{as-groups: [{'*a,' * 10_000}]}}", expands),
        (f"a: &a [{'a,' * 20_000}]\n" + "<<: *a\n" * 20_000, expands),
        (user % f"{{as-user-extra: {{? {'a' * MIB} : [{'a,' * 10_000}]}}}}", "limit of 1 KiB"),
        (user % f"{{as-user-extra: {{{'a' * 1000}: [{'a,' * 490_000}]}}}}", expands),
    ):
        expect_failed_start(t, "--kubeconfig", text, words)


@beyond
def exec_plugin_that_prints_without_end_is_stopped(t):
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "yes", "interactiveMode": "Never"}
    manager = start_capped(t, NAMESPACES, kubeconfig(t, {"exec": plugin}), mebibytes=512)
    t.eventually("it is refused", lambda: "printed more than 1 MiB" in manager.log.read_text())
    assert manager.exit_code is None


@beyond
def object_at_the_limits_of_the_api_server_is_read(t):
    path = f"/api/v1/namespaces/{t.ns}/configmaps"
    fields = '{"f:a":' * 9_990 + "{}" + "}" * 9_990
    managed = {"manager": "m", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": "DEEP"}
    meta = {
        "name": "big",
        "annotations": {"a": "a" * 262_000},
        "managedFields": [managed],
        "ownerReferences": [absent()],
    }
    body = json.dumps({"metadata": meta, "data": {"a": "a" * 1_000_000}}).replace('"DEEP"', fields)
    # Too deep for Python's own JSON.
    with contextlib.closing(t.api.connect()) as connection:
        connection.request(
            "POST", path, body, {"Authorization": t.api.authorization, "Content-Type": "application/json"}
        )
        assert fields in connection.getresponse().read().decode()
    t.start(GC, AS_JSON)
    t.eventually("it is collected", lambda: b'"name":"big"' not in t.api.raw("GET", path))


@beyond
def time_past_the_year_9999_blocks_no_cache(t):
    pod = t.create("v1", "Pod", "wild", spec=POD)
    condition = {"type": "Ready", "status": "False", "lastTransitionTime": "9999-12-31T23:59:59-12:00"}
    stored = t.api.patch(f"{path_of(pod)}/status", {"status": {"conditions": [condition]}})
    assert t.current(stored)["status"]["conditions"][0]["lastTransitionTime"] == "10000-01-01T11:59:59Z"
    t.start(ENDPOINTS, AS_JSON)
    expect_action(t)


@beyond
def secure_port_outlasts_a_lack_of_file_descriptors(t):
    port = SecurePort(t)
    manager = t.start(ENDPOINTS, *port.flags)
    t.eventually("the port answers", lambda: port.get("/healthz") == (200, "ok"))
    earlier = manager.limit_open_files(3)
    with socket.create_connection(("127.0.0.1", port.port)):
        t.eventually("the log says so", lambda: "cannot accept connections" in manager.log.read_text())
    manager.limit_open_files(earlier)
    t.eventually("the port answers again", lambda: port.get("/healthz") == (200, "ok"))
    assert manager.stop(signal.SIGTERM) == 0
