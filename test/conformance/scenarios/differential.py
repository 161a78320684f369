"""One seeded random history has the same effects under kube-controller-manager and under the manager being tested.

The history is drawn while the reference runs, and then replayed. DIFFERENTIAL_SEEDS=7 or =1-50 chooses the seeds.
"""

import contextlib
import difflib
import json
import random

from harness.cluster import program
from harness.process import wait_for
from harness.scenario import Test, scenario

from . import _history
from ._seeds import seeds
from ._world import World


def record(t, seed):
    """Each step with the objects as the reference left them, and the Endpoints and slices at the end."""
    chance, history = random.Random(seed), []
    with contextlib.closing(Test(t.cluster, program("kube-controller-manager"))) as reference:
        # With one worker each, the endpoint controllers keep the order that `endpoints_at_rest` relies on.
        world = World(reference, "--concurrent-endpoint-syncs=1", "--concurrent-service-endpoint-syncs=1")
        objects = world.objects_at_rest()
        while not _history.is_complete([step for step, _ in history]):
            if step := _history.draw(chance, objects, len(history)):
                world.apply(step)
                objects = world.objects_at_rest()
                history.append((step, objects))
        return history, world.endpoints_at_rest()


def expect(read, expected, steps):
    try:
        wait_for("", lambda: read() == expected, 30, every=0.02)
    except AssertionError:
        texts = [json.dumps(state, indent=1, sort_keys=True).splitlines() for state in (expected, read())]
        difference = difflib.unified_diff(*texts, "reference", "tested", n=12, lineterm="")
        raise AssertionError("\n".join(["the states differ after:", *map(str, steps), *difference])) from None


def compare(t, seed):
    history, endpoints = record(t, seed)
    world, steps = World(t), []
    for step, objects in history:
        world.apply(step)
        steps.append(step)
        expect(world.objects, objects, steps)
    expect(world.endpoints, endpoints, steps)
    t.consistently("the final state stays", lambda: (world.objects(), world.endpoints()) == (objects, endpoints), 0.5)


def register(seed):
    def run(t):
        compare(t, seed)

    run.__name__ = f"seed_{seed}"
    scenario(run)


for each in seeds("DIFFERENTIAL_SEEDS"):
    register(each)
