"""One seeded random history has the same effects under kube-controller-manager and under the manager being tested.

The history is drawn while the reference runs, and then replayed. DIFFERENTIAL_SEEDS=7 or =1-50 chooses the seeds.
A history of workloads, Jobs and volumes is replayed with the two managers swapped at random steps; SWAP_SEEDS chooses.
"""

import contextlib
import difflib
import itertools
import json
import random
import signal

from harness.cluster import program
from harness.process import wait_for
from harness.scenario import Test, scenario

from . import _history, _workload_history
from ._seeds import seeds
from ._workload_world import WorkloadWorld
from ._world import World

SWAPS = 4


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


def expect(read, expected, steps, seconds=30):
    try:
        wait_for("", lambda: read() == expected, seconds, every=0.02)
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


def record_workloads(t, seed):
    chance, history = random.Random(seed), []
    with contextlib.closing(Test(t.cluster, program("kube-controller-manager"))) as reference:
        world = WorkloadWorld(reference)
        world.start(reference)
        state = world.at_rest()
        while len(history) < _workload_history.STEPS:
            if step := _workload_history.draw(chance, state, len(history)):
                world.apply(step)
                state = world.at_rest()
                history.append((step, state))
        return history


def compare_with_swaps(t, seed):
    # Before that, skiff writes revisions as the server's own release does, and the reference of 1.34 does not.
    t.needs(34, "templates without a null creationTimestamp")
    history = record_workloads(t, seed)
    chance, world, steps = random.Random(f"swaps {seed}"), WorkloadWorld(t), []
    # An even number, so that the manager being tested has the first step and the last.
    swaps = chance.sample(range(1, len(history)), SWAPS)
    reference = Test(t.cluster, program("kube-controller-manager"))
    reference.managers = t.managers
    t.defer(reference.close)
    turns = itertools.cycle((t, reference))
    manager = world.start(next(turns))
    for number, (step, state) in enumerate(history):
        world.apply(step)
        steps.append(step)
        if number in swaps:
            # The step is not begun, half done or done.
            for _ in range(chance.randrange(8)):
                world.advance()
            ending, successor = chance.choice((signal.SIGTERM, signal.SIGKILL)), next(turns)
            manager.stop(ending)
            manager = world.start(successor)
            steps.append(f"{ending.name}, and {successor.binary} takes over")
        expect(world.advance, state, steps, seconds=90)
    t.consistently("the final state stays", lambda: world.advance() == state, 1.5)


def register(name, check, seed):
    def run(t):
        check(t, seed)

    run.__name__ = f"{name}_{seed}"
    scenario(run)


for each in seeds("DIFFERENTIAL_SEEDS"):
    register("seed", compare, each)
for each in seeds("SWAP_SEEDS", "1"):
    register("swaps", compare_with_swaps, each)
