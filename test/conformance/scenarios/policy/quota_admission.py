"""Random objects are charged by the API server's admission, and the quota controller must find nothing to correct.

QUOTA_SEEDS=1-50 runs other seeds than 1 to 3.
"""

import random
import re
from fractions import Fraction

from scenarios._policy import becomes, name_of, set_status, stays, writes
from scenarios._quota import QUOTA, container, pod, quota, refusal, selecting, service, used, volume_claim
from scenarios._seeds import seeds

from harness.api import ApiError
from harness.scenario import scenario

PODS = 40
COMPUTE = ["pods", *(f"{side}{name}" for side in ("", "requests.", "limits.") for name in ("cpu", "memory"))]
STORAGE = ["persistentvolumeclaims", "requests.storage"]
OTHERS = [
    *(f"{side}ephemeral-storage" for side in ("", "requests.", "limits.")),
    *("hugepages-2Mi", "requests.hugepages-2Mi", "requests.example.test/gpu", "count/pods"),
    *("services", "services.nodeports", "services.loadbalancers"),
    *(f"gold.storageclass.storage.k8s.io/{name}" for name in STORAGE),
    *(f"{name}.deviceclass.resource.k8s.io/devices" for name in "ab"),
]
SUFFIXES = {"m": Fraction(1, 1000), "": 1} | {suffix: 1000**n for n, suffix in enumerate("kMGTPE", 1)}
SUFFIXES |= {f"{suffix}i": 1024**n for n, suffix in enumerate("KMGTPE", 1)}


def value_of(quantity):
    number, suffix = re.fullmatch(r"([\d.]+(?:e-?\d+)?)(\D*)", quantity).groups()
    return Fraction(number) * SUFFIXES[suffix]


def differences(wanted, found):
    return {
        name: (figure, found.get(name))
        for name, figure in wanted.items()
        if name not in found or value_of(found[name]) != value_of(figure)
    }


class Dice(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def amount(self, resource):
        n = self.randint(1, 999)
        if resource == "cpu":
            return self.choice(["0", f"{n}m", f"{n}m", str(n % 9), f"0.{n}", f"1.{n:04}", f"{n}e-3"])
        return self.choice(["0", f"{n}Mi", f"{n}Mi", f"{n}M", f"{n}.5Ki", f"{n}e6", str(n * 1001), f"{n}Ti", f"{n}m"])

    def requirements(self, resources):
        pairs = {name: sorted((self.amount(name), self.amount(name)), key=value_of) for name in resources}
        requests = {name: pair[0] for name, pair in pairs.items() if self.chance(0.8)}
        return requests, {name: pair[1] for name, pair in pairs.items()}

    def container(self, name, complete, **fields):
        """A quota on CPU or memory admits only containers that have both, unless the pod has resources of its own."""
        resources = [each for each in ("cpu", "memory") if complete or self.chance(0.5)]
        requests, limits = self.requirements(resources + ["ephemeral-storage"] * self.chance(0.4))
        if complete and self.chance(0.2):
            limits["hugepages-2Mi"] = f"{2 * self.randint(1, 600)}Mi"
        if self.chance(0.2):
            limits["example.test/gpu"] = str(self.randint(1, 4))
        return container(name, requests, limits, **fields)

    def pod_spec(self, t, pod_level):
        complete = not pod_level
        spec = {"containers": [self.container(f"c{i}", complete) for i in range(self.randint(1, 3))]}
        kinds = [{}, {"restartPolicy": "Always"}]
        spec["initContainers"] = [
            self.container(f"i{i}", complete, **self.choice(kinds)) for i in range(self.randint(0, 4))
        ]
        if pod_level:
            # Decimal: Kubernetes 1.34 adds the overhead to a huge binary amount anew each time that it charges the pod.
            ample = {"cpu": f"{self.randint(60000, 70000)}m", "memory": f"{self.randint(8000, 9000)}T"}
            own = {name: ample[name] for name in self.choice([["cpu"], ["memory"], ["cpu", "memory"]])}
            spec["resources"] = {side: own for side in self.choice([["requests"], ["limits"], ["requests", "limits"]])}
        elif self.chance(0.1):
            nothing = {"cpu": "0", "memory": "0"}
            spec = {"containers": [container("idle", nothing, nothing)]}
        term = {"topologyKey": "zone"} | self.choice([{}, {"namespaces": ["other"]}, {"namespaceSelector": {}}])
        extras = {
            "runtimeClassName": t.ns,
            "priorityClassName": t.ns,
            "activeDeadlineSeconds": 600,
            "affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
        }
        return spec | {field: value for field, value in extras.items() if self.chance(0.4)}

    def device_request(self, name):
        def ask():
            amount = {"allocationMode": "All"} if self.chance(0.2) else {"count": self.randint(1, 9)}
            return {"deviceClassName": self.choice("ab"), **amount}

        if self.chance(0.5):
            return {"name": name, "exactly": ask()}
        return {"name": name, "firstAvailable": [{"name": f"c{i}", **ask()} for i in range(self.randint(1, 3))]}


def create_objects(t, dice):
    stored = []
    for number in range(PODS):
        try:
            stored.append(pod(t, f"pod-{number}", **dice.pod_spec(t, pod_level=dice.chance(0.3))))
        except ApiError as error:
            if error.status != 422:
                raise
    assert len(stored) > PODS * 3 // 4, f"only {len(stored)} of {PODS} random pods were valid"
    for field in "overhead", "resources", "initContainers":
        assert any(field in each["spec"] for each in stored), f"no pod has {field}"
    for name in "abcd":
        kind = dice.choice(["ClusterIP", "NodePort", "LoadBalancer"])
        allocation = {"allocateLoadBalancerNodePorts": dice.chance(0.5)} if kind == "LoadBalancer" else {}
        service(t, name, kind, dice.randint(1, 3), **allocation)
        classes = {"storageClassName": dice.choice(["gold", "tin"])}
        classes |= {"volumeAttributesClassName": dice.choice(["fast", "slow", None])}
        volume_claim(t, name, f"{dice.randint(1, 9999)}{dice.choice(['Mi', 'G', 'm', '.5Ki'])}", **classes)
        requests = [dice.device_request(f"r{i}") for i in range(dice.randint(1, 3))]
        t.create("resource.k8s.io/v1", "ResourceClaim", name, spec={"devices": {"requests": requests}})


def create_quotas(t, prefix):
    scopes = ("Terminating", "NotTerminating", "NotBestEffort", "CrossNamespacePodAffinity")
    specs = [
        (COMPUTE + STORAGE + OTHERS, {}),
        *((COMPUTE, {"scopes": [scope]}) for scope in scopes),
        (["pods"], {"scopes": ["BestEffort"]}),
        *((COMPUTE, {"scopeSelector": selecting("PriorityClass", operator, t.ns)}) for operator in ("In", "NotIn")),
        (STORAGE, {"scopeSelector": selecting("VolumeAttributesClass", "NotIn", "fast")}),
    ]
    return [quota(t, *names, name=f"{prefix}-{number}", **spec) for number, (names, spec) in enumerate(specs)]


def check(t, seed):
    t.needs(34, "pod-level resources")
    overhead = {"podFixed": {"cpu": "15m", "memory": "8Mi", "ephemeral-storage": "1M"}}
    t.create("node.k8s.io/v1", "RuntimeClass", t.ns, namespace=None, handler="sandbox", overhead=overhead)
    t.create("scheduling.k8s.io/v1", "PriorityClass", t.ns, namespace=None, value=1)
    charged = create_quotas(t, "charged")
    for limit in charged:
        set_status(t, limit, hard=limit["spec"]["hard"], used=dict.fromkeys(limit["spec"]["hard"], "0"))
    # Once admission enforces the last quota, it knows the others.
    last = quota(t, name="last", hard={"configmaps": "0"})
    set_status(t, last, hard={"configmaps": "0"}, used={"configmaps": "0"})
    stays(lambda: used(t, last), {"configmaps": "0"}, 1)
    assert refusal(lambda: t.create("v1", "ConfigMap", "probe"))
    create_objects(t, Dice(seed))

    # A figure that is too high would be lowered only after a while, so each quota gets a twin without figures.
    by_admission = {name_of(limit): used(t, limit) for limit in charged}
    twins = create_quotas(t, "twin")
    t.start(QUOTA, via=t.proxy)
    for limit, twin in zip(charged, twins, strict=True):
        becomes(lambda: differences(by_admission[name_of(limit)], used(t, twin) or {}), {})
    assert used(t, twins[0])["pods"] != "0" and not writes(t.proxy, f"/{t.ns}/resourcequotas/charged-")


def register(seed):
    def run(t):
        check(t, seed)

    run.__name__ = f"charges_equal_those_of_admission_with_seed_{seed}"
    scenario(run)


for seed in seeds("QUOTA_SEEDS"):
    register(seed)
