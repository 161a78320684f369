"""The archive, unpacked where there is no toolchain."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

from package._roots import QUIET, expect_main_job, finish, inside, made, put, unpack
from scenarios._job import CRON_JOB, await_run, hours_ago, make_cron_job
from scenarios._runtime import expect_action, folder, kubeconfig

from harness.scenario import beyond

EXPLAIN = ["explain", "namespace/default"]


def put_kubeconfig(t, root, server, **cluster):
    flag = kubeconfig(t, {"token": t.cluster.token}, server=server, **cluster)
    put(root, "kubeconfig", Path(flag.partition("=")[2]).read_text())
    return "--kubeconfig=/kubeconfig"


@beyond
def does_its_job_in_an_empty_root(t):
    root = unpack(t)
    assert {path.name for path in root.iterdir()} == {"LICENSE", "bin", "config", "lib", "licenses", "usr"}
    put(root, "ca.crt", t.cluster.ca_file.read_text())
    flag = put_kubeconfig(t, root, f"https://127.0.0.1:{t.cluster.port}", certificate_authority="ca.crt")
    manager = t.launch(inside(root, "bin/skiff", flag, *QUIET, "--namespace-deletion-delay=0s"))
    expect_main_job(t)
    assert manager.stop(signal.SIGTERM) == 0


@beyond
def brings_its_own_time_zones(t):
    root = unpack(t)
    put(root, "ca.crt", t.cluster.ca_file.read_text())
    flag = put_kubeconfig(t, root, f"https://127.0.0.1:{t.cluster.port}", certificate_authority="ca.crt")
    before, due = hours_ago(1, 0)
    cron_job = make_cron_job(t, last=before, timeZone="Asia/Kathmandu")
    manager = t.launch(inside(root, "bin/skiff", flag, *QUIET, f"--controllers={CRON_JOB}"))
    await_run(t, cron_job, due)
    version = (root / "lib/skiff/zoneinfo/tzdata.zi").read_text().split()[2]
    loaded = rf"time zones: version {version}, from \S*lib/skiff/zoneinfo"
    t.eventually("the log names the data", lambda: re.search(loaded, manager.log.read_text()))


@beyond
def runs_from_any_folder_and_through_a_link(t):
    root = unpack(t, "a b:c;$LIB é")
    (folder(t) / "kubectl-skiff").symlink_to(root / "bin/skiff")
    # Without arguments the daemon would ask for a cluster.
    _, output = finish(["kubectl-skiff"], env={"PATH": str(folder(t))}, cwd="/")
    assert "skiff explain" in output, output
    code, output = finish(["./skiff", "--config=../config/example.yaml", "--print-config"], cwd=root / "bin")
    assert code == 0 and "maxEndpointsPerSlice: 100" in output, output


@beyond
def a_copy_of_the_launcher_says_what_is_wrong(t):
    code, output = finish([shutil.copy(t.binary, folder(t)), "--version"])
    assert code == 1 and "link to bin/skiff" in output, output


@beyond
def loads_only_its_own_files_and_passes_its_environment_on(t):
    root = unpack(t)
    put(folder(t), "other/libssl.so.3", "no library")
    version = "client.authentication.k8s.io/v1"
    credential = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": t.cluster.token}})
    script = 'cat /proc/$$/environ >environ; cat /proc/$PPID/comm >comm; cat /proc/$PPID/maps >maps; echo "$0"'
    plugin = {"apiVersion": version, "interactiveMode": "Never", "command": "sh", "args": ["-c", script, credential]}
    environment = ["PATH=/usr/bin:/bin", f"LD_LIBRARY_PATH={folder(t)}/other"]
    t.launch(["env", "-iC", folder(t), *environment, root / "bin/skiff", kubeconfig(t, {"exec": plugin}), *QUIET])
    expect_action(t)

    inherited = (folder(t) / "environ").read_text().split("\0")[:-1]
    assert {entry for entry in inherited if not entry.startswith("KUBERNETES_EXEC_INFO=")} == set(environment)
    assert (folder(t) / "comm").read_text() == "skiff\n"
    mapped = {Path(path) for path in re.findall(r" (/.*)", (folder(t) / "maps").read_text())}
    assert mapped == {path.resolve() for path in (root / "lib/skiff").iterdir() if path.is_file()}, mapped


@beyond
def trusts_the_hosts_authorities_but_ignores_its_openssl_config(t):
    root = unpack(t)
    command = inside(root, "bin/skiff", *EXPLAIN, put_kubeconfig(t, root, f"https://127.0.0.1:{t.cluster.port}"))
    code, output = finish(command)
    assert code == 1 and "certificate is not valid" in output, output

    put(root, "etc/ssl/openssl.cnf", "config_diagnostics = 1\nopenssl_conf = missing\n")
    subject = subprocess.check_output(["openssl", "x509", "-noout", "-hash", "-in", t.cluster.ca_file], text=True)
    for store in "etc/ssl/cert.pem", f"etc/ssl/certs/{subject.strip()}.0":
        put(root, store, t.cluster.ca_file.read_text())
        code, output = finish(command)
        assert code == 0, output
        (root / store).unlink()


@beyond
def resolves_names_without_the_hosts_modules(t):
    root = unpack(t)
    put(root, "etc/resolv.conf", "nameserver 127.0.0.1\nsearch example.test\n")
    put(root, "etc/nsswitch.conf", "hosts: files resolve [!UNAVAIL=return] dns\n")
    put(root, "lib64/libnss_resolve.so.2", "no library")
    flag = put_kubeconfig(t, root, "http://api:8080")
    network = ["unshare", "--map-root-user", "--net", sys.executable, Path(__file__).with_name("_network.py")]
    command = [*network, "unshare", f"--root={root}", "bin/skiff", *EXPLAIN, flag]
    _, output = finish(command, env={"PATH": os.environ["PATH"], "LD_DEBUG": "libs"})
    assert "reached api:8080" in output, output
    assert "/lib64/libnss_resolve" not in output


@beyond
def has_every_licence_and_nothing_of_the_build_machine(t):
    with tarfile.open(made(t, ".tar.gz")) as archive:
        assert {(member.mtime, member.uid, member.uname) for member in archive} == {(0, 0, "")}
        files = {m.name.partition("/")[2]: archive.extractfile(m).read() for m in archive if m.isfile()}
    for name, content in files.items():
        for path in os.environ["SKIFF_TOOLCHAIN"], made(t).parent.parent / "bazel-":
            assert os.fsencode(path) not in content, f"{name} names {path}"

    assert b"Apache License" in files["LICENSE"]
    for component, phrase in [
        ("cpp-httplib", b"yhirose"),
        ("gflags", b"Google Inc."),
        ("glibc", b"GNU LESSER GENERAL PUBLIC LICENSE"),
        ("glog", b"Google Inc."),
        ("keyutils", b"GNU LESSER GENERAL PUBLIC LICENSE"),
        ("krb5", b"Massachusetts Institute of Technology"),
        ("libcurl", b"Daniel Stenberg"),
        ("libnghttp2", b"Tatsuhiro Tsujikawa"),
        ("libssh2", b"Sara Golemon"),
        ("libzlib", b"Mark Adler"),
        ("zstd", b"Meta Platforms"),
        ("libgcc", b"GCC RUNTIME LIBRARY EXCEPTION"),
        ("libstdcxx", b"GCC RUNTIME LIBRARY EXCEPTION"),
        ("libstdcxx", b"GNU GENERAL PUBLIC LICENSE"),
        ("openssl", b"Apache License"),
        ("prometheus-cpp", b"MIT License"),
        ("rapidjson", b"Tencent"),
        ("yaml-cpp", b"Jesse Beder"),
    ]:
        assert any(phrase in files[name] for name in files if name.startswith(f"licenses/{component}/")), component
        assert f"\n{component} (".encode() in files["licenses/README"]
