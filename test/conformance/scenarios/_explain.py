"""Runs `skiff explain` as an operator would, and reads its first lines."""

import os
import subprocess
from pathlib import Path

from scenarios._runtime import folder

from harness.cluster import program
from harness.process import wait_for


def run(t, *command, kubeconfig=None):
    """Runs a command as in an operator's shell, with skiff installed as a kubectl plugin."""
    plugin = folder(t) / "kubectl-skiff"
    if not plugin.exists():
        plugin.symlink_to(t.binary)
    environment = os.environ | {
        "PATH": os.pathsep.join([str(folder(t)), str(Path(program("kubectl")).parent), os.environ["PATH"]]),
        "KUBECONFIG": str(kubeconfig or t.cluster.kubeconfig()),
        "HOME": str(folder(t)),
    }
    return subprocess.run(command, capture_output=True, text=True, timeout=60, env=environment, cwd=folder(t))


def explain(t, *arguments, kubeconfig=None):
    done = run(t, t.binary, "explain", "-n", t.ns, *arguments, kubeconfig=kubeconfig)
    assert (done.returncode, done.stderr) == (0, ""), done
    return done.stdout


def expect(text, verdict, next_step):
    first, second = text.splitlines()[:2]
    assert all(words in first for words in verdict), text
    assert second.startswith("Next: ") and all(words in second for words in next_step), text


def follow(t, text):
    """Pastes the suggested command into a shell."""
    done = run(t, "bash", "-c", text.splitlines()[2])
    assert done.returncode == 0, done


def refusal(t, *arguments, kubeconfig=None):
    done = run(t, t.binary, "explain", *arguments, kubeconfig=kubeconfig)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done
    return done.stderr


def says(t, asked, *words):
    """Waits until the first line has all of `words`, since the controllers may not have acted yet."""
    answers = []

    def answered():
        answers.append(run(t, t.binary, "explain", "-n", t.ns, *asked.split()))
        return all(each in answers[-1].stdout.partition("\n")[0] for each in words)

    try:
        wait_for("", answered, 30, every=0.3)
    except AssertionError:
        raise AssertionError(
            f"the first line lacks some of {words}:\n{answers[-1].stdout}{answers[-1].stderr}"
        ) from None
    assert (answers[-1].returncode, answers[-1].stderr) == (0, ""), answers[-1]
    return answers[-1].stdout
