"""The command line and the log of the real process."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess

from scenarios._runtime import ENDPOINTS, SecurePort, config_flag, expect_action, expect_exit, folder, service

from harness.cluster import program
from harness.scenario import beyond

SAMPLES = {
    "int": "1",
    "int32": "1",
    "Level": "1",
    "float": "0.5",
    "float32": "0.5",
    "duration": "1s",
}


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout


@beyond
def every_flag_and_controller_name_of_the_reference_is_accepted(t):
    text = output_of(program("kube-controller-manager"), "--help")
    flags = re.findall(r"^ {2,6}(?:-., )?(--[a-z0-9-]+)(?: (\S+))?  (.*)", text, re.M)
    assert len(flags) > 130
    arguments = []
    for flag, kind, meaning in flags:
        if flag in ("--help", "--version"):
            continue
        default = re.search(r'\(default ["\[]?([^()]*?)["\]]?\)$', meaning)
        arguments += [flag, default[1] if default else SAMPLES.get(kind, "")] if kind else [flag]
    names = re.search(r"All controllers: (.*)", text)[1].replace(" ", "")
    assert output_of(t.binary, *arguments, f"--controllers={names}", "--print-config")


@beyond
def printed_config_runs_the_manager_and_printing_sends_nothing(t):
    path = folder(t) / "printed.yaml"
    kubeconfig = t.cluster.kubeconfig(t.proxy.url)
    path.write_text(output_of(t.binary, f"--kubeconfig={kubeconfig}", "--print-config"))
    assert not t.proxy.requests and t.cluster.token not in path.read_text()
    t.start(ENDPOINTS, f"--config={path}")
    expect_action(t)


@beyond
def json_log_is_one_object_a_line_and_holds_no_credential(t):
    service(t)
    manager = t.start(
        ENDPOINTS,
        "--logging-format=json",
        "-v10",
        "--dry-run",
        "--cluster-name=a",
        "--tls-cipher-suites=TLS_RSA_WITH_RC4_128_SHA",
        f"--master=https://me:hidden-word@127.0.0.1:{t.cluster.port}",
    )
    t.eventually("a write is reported", lambda: f"{t.ns}/web" in manager.log.read_text())
    assert manager.stop(signal.SIGTERM) == 0
    log = manager.log.read_text()
    messages = [json.loads(line)["msg"] for line in log.splitlines()]
    assert sum("--cluster-name" in message for message in messages) == 1, log
    assert "hidden-word" not in log and t.cluster.token not in log


@beyond
def manager_says_what_it_waits_for_and_sigint_ends_the_wait(t):
    t.proxy.fail(r"^(GET|WATCH) /api/v1/pods(\?|$)", 403)
    manager = t.start(ENDPOINTS, via=t.proxy)
    t.eventually("it says so", lambda: f"{ENDPOINTS} waits for pods" in manager.log.read_text())
    assert manager.stop(signal.SIGINT) == 0


@beyond
def port_in_use_ends_the_process_before_any_request(t):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        manager = t.start(ENDPOINTS, f"--secure-port={port}", via=t.proxy)
        assert expect_exit(t, manager) == 1
    assert str(port) in manager.log.read_text() and not t.proxy.requests


@beyond
def settings_that_cannot_be_meant_draw_a_warning(t):
    text = "apiVersion: skiff/v1alpha1\nkind: Configuration\nnodeLifecycle:\n  unhealthyZoneThreshold: 55\n"
    manager = t.start("-namespace", config_flag(t, text))
    t.eventually("it has started", lambda: "the API server is" in manager.log.read_text())
    warnings = "\n".join(re.findall(r"^W.*", manager.log.read_text(), re.M))
    assert "--controllers leaves no controller to run" in warnings
    assert "config.yaml:4: nodeLifecycle.unhealthyZoneThreshold is 55" in warnings


def start_redirected(t, redirections, *flags):
    common = f"--kubeconfig={t.cluster.kubeconfig()}", f"--controllers={ENDPOINTS}", "--leader-elect=false"
    return t.launch(["sh", "-c", f'exec "$@" {redirections}', "sh", t.binary, *common, *flags])


@beyond
def closed_standard_descriptors_go_to_no_connection(t):
    pid = folder(t) / "pid"
    start_redirected(t, f"<&- >&- 2>&- $(echo $$ >{pid})", "--secure-port=0")
    expect_action(t)
    assert [os.readlink(f"/proc/{int(pid.read_text())}/fd/{number}") for number in range(3)] == ["/dev/null"] * 3
    assert expect_exit(t, start_redirected(t, ">&-", "--print-config")) == 1


@beyond
def log_that_nobody_reads_holds_up_neither_work_nor_the_exit(t):
    pipe = folder(t) / "log"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDWR | os.O_NONBLOCK)
    t.defer(lambda: os.close(reader))
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(reader, b"\n")
    port = SecurePort(t)
    manager = start_redirected(t, f"2>{pipe}", "-v6", "--bind-address=127.0.0.1", *port.flags)
    expect_action(t)
    assert "skiff_log_lines_dropped_total 0" in port.get("/metrics", t.cluster.token)[1]
    assert manager.stop(signal.SIGTERM) == 0
