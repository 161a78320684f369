"""Draws the steps of a random history. A step is the name of a method of World, and its arguments.

A history must have one right outcome, so it keeps clear of races that the reference decides either way, and of
what skiff does differently on purpose:

- Two objects are joined by one chain of references at most, so a deletion reaches each object along one path.
- Only a leaf has a non-blocking reference, and never to an owner held by a finalizer. Such an owner stops waiting
  at once, and its dependent may see it before or after that.
- Nothing above a waiting object is deleted in the foreground: the collector would suspect a cycle, unblock the
  references, and race itself.
- A pod ends only while it is ready, and Services are touched after a node changes its zone. Otherwise the reference
  misses both.
- Every pod resolves at least one port, and no Service has `Auto` hints, which depend on the order of syncs.
"""

from ._garbage_collector import HOLD
from ._world import NODES, is_waiting

STEPS = 70
APPS = ("web", "db")
ZONES = ("north", "south", None)


def is_complete(steps):
    policies = {step[2] for step in steps if step[0] == "delete"}
    return len(steps) >= STEPS and policies == {"Background", "Foreground", "Orphan"}


def draw(chance, objects, serial):
    """A step that fits `objects`, as World.objects gives them, or None. `serial` makes new names unique."""
    building = {add_holder: 5, add_pod: 4, add_service: 1}
    changing = {adopt: 3, disown: 1, delete: 7, release: 3, change_pod: 3, change_service: 2, change_node: 2}
    weights = building if serial < 20 else building | changing
    (kind,) = chance.choices(list(weights), list(weights.values()))
    return kind(chance, objects, serial)


def pick(chance, objects, *kinds, where=lambda _: True):
    names = [name for name in sorted(objects) if objects[name]["kind"] in kinds and where(objects[name])]
    return chance.choice(names) if names else None


def is_live(obj):
    return not obj["terminating"]


def owners(objects, name):
    return [ref["name"] for ref in objects[name]["owners"] if ref["name"] in objects]


def dependents(objects, name):
    return [other for other in objects if name in owners(objects, other)]


def reachable(objects, start, *directions):
    found, unvisited = {start}, [start]
    while unvisited:
        name = unvisited.pop()
        new = {other for direction in directions for other in direction(objects, name)} - found
        found |= new
        unvisited += new
    return found


def new_owners(chance, objects, count, is_leaf, family=frozenset()):
    """Up to `count` owners, each from another family, as {name: does the reference block}."""

    def may_own(obj):
        return is_live(obj) and obj["name"] not in family and all(ref["blockOwnerDeletion"] for ref in obj["owners"])

    chosen = {}
    while len(chosen) < count and (owner := pick(chance, objects, "ConfigMap", "Secret", where=may_own)):
        chosen[owner] = not is_leaf or HOLD in objects[owner]["finalizers"] or chance.random() < 0.75
        family |= reachable(objects, owner, owners, dependents)
    return chosen


def add_holder(chance, objects, serial):
    kind = chance.choice(("ConfigMap", "Secret"))
    finalizers = chance.choice(([], [], [], [HOLD], [HOLD], ["orphan"]))
    references = new_owners(chance, objects, chance.choice((0, 1, 1, 2)), is_leaf=True)
    return "add_holder", kind, f"{kind.lower()}-{serial}", references, finalizers


def pod_labels(chance):
    return {"app": chance.choice(APPS), "tier": chance.choice(("a", "b"))}


def add_pod(chance, objects, serial):
    traits = {
        "labels": pod_labels(chance),
        "on": chance.choice(NODES),
        "ready": chance.random() < 0.75,
        "ports": chance.choice(([], *([{"name": "admin", "containerPort": port}] for port in (9000, 9001)))),
        "hostname": f"host-{serial}",
        "subdomain": pick(chance, objects, "Service"),
    }
    ips = [f"10.1.0.{serial + 1}", f"fd00::{serial + 1}"][: chance.choice((0, 1, 1, 2, 2, 2))]
    references = new_owners(chance, objects, chance.choice((0, 1, 1, 2)), is_leaf=True)
    return "add_pod", f"pod-{serial}", ips, references, traits


def service_spec(chance):
    admin = [{"name": "admin", "port": 90, "targetPort": "admin"}] * chance.randrange(2)
    return {
        "selector": {"app": chance.choice(APPS)} | chance.choice(({}, {}, {"tier": "a"})),
        "ports": [{"name": "http", "port": 80, "targetPort": chance.choice((8080, 8081))}, *admin],
        "publishNotReadyAddresses": chance.random() < 0.25,
        "trafficDistribution": chance.choice((None, "PreferClose", "PreferSameNode")),
    }


def add_service(chance, _objects, serial):
    shape = chance.choice(({}, {"clusterIP": "None"}, {"ipFamilyPolicy": "RequireDualStack"}, {"ipFamilies": ["IPv6"]}))
    return "add_service", f"service-{serial}", service_spec(chance) | shape


def adopt(chance, objects, _serial):
    if name := pick(chance, objects, "ConfigMap", "Secret", "Pod", where=is_live):
        family = reachable(objects, name, owners, dependents)
        references = new_owners(chance, objects, 1, not dependents(objects, name), family)
        return references and ("adopt", name, references)


def disown(chance, objects, _serial):
    if name := pick(chance, objects, "ConfigMap", "Secret", "Pod", where=lambda obj: obj["owners"]):
        return "disown", name, chance.choice(objects[name]["owners"])["name"]


def delete(chance, objects, _serial):
    if chance.random() < 0.15:
        name = pick(chance, objects, "Pod", "Service", where=is_live)
        return name and ("delete", name, "Background")
    name = pick(chance, objects, "ConfigMap", "Secret", where=lambda o: is_live(o) and dependents(objects, o["name"]))
    if not name:
        return None
    waiting_below = any(is_waiting(objects[other]) for other in reachable(objects, name, dependents))
    return "delete", name, chance.choice(["Background", "Orphan"] + ["Foreground"] * (0 if waiting_below else 2))


def release(chance, objects, _serial):
    def is_held(obj):
        return obj["terminating"] and (obj["kind"] == "Pod" or HOLD in obj["finalizers"])

    name = pick(chance, objects, "ConfigMap", "Secret", "Pod", where=is_held)
    return name and ("release", name)


def change_pod(chance, objects, _serial):
    if not (name := pick(chance, objects, "Pod", where=lambda pod: pod["phase"] == "Running")):
        return None
    if chance.random() < 0.4:
        return "label_pod", name, pod_labels(chance)
    ready = objects[name]["ready"]
    return "report_pod", name, not ready, chance.choice(("Running", "Running", "Failed")) if ready else "Running"


def change_service(chance, objects, serial):
    name = pick(chance, objects, "Service")
    return name and ("change_service", name, {"revision": str(serial)}, service_spec(chance))


def change_node(chance, _objects, serial):
    return "change_node", chance.choice(NODES), chance.choice(ZONES), f"arch-{serial}", chance.random() < 0.5
