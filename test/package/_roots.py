"""Unpacking what hack/package made, and running it in a root of its own."""

import os
import shutil
import subprocess
import tarfile
from pathlib import Path

from scenarios._garbage_collector import delete, gone, make, ref
from scenarios._runtime import expect_action, folder

QUIET = ["--leader-elect=false", "--secure-port=0"]


def made(t, suffix=""):
    """The package's folder in dist/, or the file beside it that ends in `suffix`."""
    return Path(f"{Path(t.binary).parents[1]}{suffix}")


def unpack(t, name="root"):
    """The archive's files, in a new folder of this name."""
    with tarfile.open(made(t, ".tar.gz")) as archive:
        archive.extractall(folder(t))
    return (folder(t) / made(t).name).rename(folder(t) / name)


def put(root, path, text):
    """Writes a file that every user can read, in one step."""
    target = root / path
    target.parent.mkdir(parents=True, exist_ok=True)
    for parent in Path(path).parents:
        (root / parent).chmod(0o755)
    draft = target.with_name("draft")
    draft.write_text(text)
    draft.chmod(0o644)
    draft.replace(target)


def inside(root, *command, user=0, environment=()):
    """A command line that sees only `root` and `environment`. Unless we are root, that takes a user namespace."""
    identity = ["--setuid", "--setgid"] if os.geteuid() == 0 else ["--map-user", "--map-group"]
    unshare = [shutil.which("unshare"), *(f"{option}={user}" for option in identity), f"--root={root}"]
    return ["env", "-i", *environment, *unshare, *command]


def finish(command, **options):
    """The exit code, and all that was printed."""
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=60, **options)
    return done.returncode, done.stdout


def expect_main_job(t):
    owner = make(t, "ConfigMap", "owner")
    dependent = make(t, "Secret", "dependent", ref(owner))
    doomed = t.new_namespace()
    make(t, "Secret", "content", namespace=doomed)
    t.api.delete(f"/api/v1/namespaces/{doomed}")
    delete(t, owner)
    gone(t, dependent)
    expect_action(t)
    t.eventually("the namespace is gone", lambda: not t.api.find(f"/api/v1/namespaces/{doomed}"))
