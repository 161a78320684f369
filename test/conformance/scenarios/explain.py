"""`skiff explain` on the messes that operators meet. The first two lines must give the cause and a safe step."""

import contextlib
import json
import os
import pty
import subprocess
from textwrap import indent

from scenarios import _endpoints as endpoints
from scenarios._explain import expect, explain, follow, refusal, run
from scenarios._garbage_collector import (
    GC,
    RBAC,
    absent,
    blocking,
    crd_path,
    define_widgets,
    delete,
    edit,
    gone,
    make,
    ref,
    terminating,
    unavailable_api,
)
from scenarios._nodes import make_node, make_pod, name_of
from scenarios._runtime import WRITE, account_token, certificate, folder, kubeconfig

from harness.process import free_port
from harness.scenario import beyond


@beyond
def finalizer_of_an_uninstalled_operator_three_levels_down(t):
    top = make(t, "ConfigMap", "shop")
    middle = make(t, "Secret", "database", blocking(top))
    lower = make(t, "ConfigMap", "backups", blocking(middle))
    held = make(t, "Secret", "bucket", blocking(lower), finalizers=["backup.example.com/cleanup"])
    t.start(GC)
    delete(t, top, "Foreground")
    terminating(t, held)
    text = explain(t, "cm/shop", kubeconfig=t.cluster.kubeconfig(t.proxy.url))
    expect(
        text,
        ["Secret bucket, 3 levels down", "finalizer backup.example.com/cleanup", "uninstalled"],
        ["repair the controller", "clean-up", "undone"],
    )
    assert not t.proxy.seen(WRITE)
    strays = [r.line for r in t.proxy.seen(r"^GET /apis?/") if f"/namespaces/{t.ns}/" not in r.line]
    assert all("webhookconfigurations?" in line for line in strays), strays
    follow(t, text)
    gone(t, top)


@beyond
def suggested_patch_spares_a_namesake(t):
    first = make(t, "ConfigMap", "held", finalizers=["example.test/hold"])
    delete(t, first)
    command = explain(t, "cm/held").splitlines()[2]
    edit(t, first, finalizers=None)
    second = make(t, "ConfigMap", "held", finalizers=["example.test/hold"])
    assert run(t, "bash", "-c", command).returncode != 0
    assert t.current(second)["metadata"]["finalizers"] == ["example.test/hold"]


@beyond
def live_object_in_a_terminating_namespace(t):
    doomed = t.new_namespace()
    make(t, "Secret", "key", namespace=doomed)
    t.api.delete(f"/api/v1/namespaces/{doomed}")
    text = explain(t, "secret/key", "-n", doomed)
    expect(text, ["will be deleted", "namespace is terminating"], ["what holds the namespace"])
    follow(t, text)


@beyond
def pod_holds_a_definition_through_its_custom_owner(t):
    owner = make(t, define_widgets(t), "whole")
    pod = make_pod(t, "part", make_node(t, "lost", ready="Unknown"), meta={"ownerReferences": [blocking(owner)]})
    delete(t, owner, "Foreground")
    delete(t, pod)
    definition = t.api.delete(crd_path(t))
    expect(explain(t, "crd", name_of(definition)), ["part, 2 levels down", "unreachable node"], ["Bring the node back"])


@beyond
def dead_api_service_holds_a_namespace(t):
    api_service = unavailable_api(t)
    doomed = t.new_namespace()
    path = f"/api/v1/namespaces/{doomed}"
    t.start("namespace-controller", "--namespace-deletion-delay=0s")
    t.api.delete(path)
    t.eventually("the controller has tried", lambda: t.api.get(path)["status"].get("conditions"))
    t.eventually("the APIService is judged", lambda: t.current(api_service)["status"].get("conditions"))
    text = explain(t, "ns", doomed)
    expect(
        text,
        [f"APIService {name_of(api_service)} is unavailable", "ServiceNotFound"],
        [f"Service {t.ns}/missing", "leaves behind"],
    )
    follow(t, text)
    t.eventually("the namespace is gone", lambda: not t.api.find(path), 90)


@beyond
def pod_terminating_on_an_unreachable_node(t):
    node = make_node(t, "lost", ready="Unknown")
    owner = make(t, "ConfigMap", "database")
    pod = make_pod(t, "database-0", node, meta={"ownerReferences": [blocking(owner)]})
    delete(t, owner, "Foreground")
    delete(t, pod)
    for asked in ("pod/database-0", "configmap/database"):
        text = explain(t, asked)
        expect(text, [f"unreachable node {name_of(node)}"], ["Bring the node back", "powered off"])
    follow(t, text)
    expect(explain(t, "pod/database-0"), ["pod garbage collector", "out-of-service"], ["check that"])


@beyond
def ownership_cycle(t):
    hen = make(t, "ConfigMap", "hen")
    egg = make(t, "Secret", "egg", blocking(hen))
    edit(t, hen, ownerReferences=[blocking(egg)])
    expect(explain(t, "cm/hen"), ["ownership cycle with Secret egg", "none is ever collected"], ["delete one"])
    delete(t, hen, "Foreground")
    delete(t, egg, "Foreground")
    text = explain(t, "cm/hen")
    expect(text, ["terminating", "ownership cycle with Secret egg"], ["non-blocking"])
    follow(t, text)
    expect(explain(t, "secret/egg"), ["ConfigMap hen is waiting for the garbage collector"], ["check that"])


@beyond
def owner_in_another_namespace(t):
    other = t.new_namespace()
    make(t, "Secret", "key", ref(make(t, "ConfigMap", "settings", namespace=other)))
    text = explain(t, "secret/key")
    expect(text, ["will delete", f"ConfigMap settings is in another namespace ({other})"], ["same namespace"])
    follow(t, text)
    expect(explain(t, "secret/key"), ["has no owner"], ["not whether it does its job"])


@beyond
def each_owner_has_its_state(t):
    live, namesake = make(t, "ConfigMap", "live"), make(t, "ConfigMap", "namesake")
    role = make(t, f"{RBAC}/ClusterRole", t.ns, namespace=None)
    unknown = absent(apiVersion="gone.example.test/v1", kind="Widget")
    make(t, "Secret", "key", ref(live), ref(role), absent(), absent(name=name_of(namesake)), unknown)
    expect(explain(t, "secret/key"), ["never collected", "Widget absent", "unknown kind"], ["Install or repair"])
    tree = json.loads(explain(t, "secret/key", "-o", "json"))["tree"]
    assert [row["state"] for row in tree[1:]] == ["live", "live", "gone", "replaced", "unknown-kind"], tree


@beyond
def selector_with_a_typo(t):
    endpoints.node(t)
    endpoints.pod(t, "web-1", "10.1.0.1", labels={"app": "frontend", "tier": "web"})
    endpoints.pod(t, "unrelated", "10.1.0.2", labels={"app": "cache"})
    endpoints.service(t, selector={"app": "fronted", "tier": "web"})
    text = explain(t, "svc/web")
    expect(text, ["matches no pod", "web-1 has app=frontend in place of app=fronted"], ["correct the selector"])
    assert "unrelated" not in text
    follow(t, text)
    expect(explain(t, "svc/web"), ["should have 1 ready endpoint"], ["EndpointSlice controller"])
    t.start(endpoints.SLICES)
    t.eventually("the pod is published", lambda: endpoints.entries(t))
    expect(explain(t, "svc/web"), ["has 1 ready endpoint"], ["listen on the target port"])


@beyond
def misnamed_target_port(t):
    endpoints.node(t)
    ports = [{"name": "http", "containerPort": 8080}]
    endpoints.pod(t, "starting", "10.1.0.1", ports=ports, ready=False)
    endpoints.pod(t, "stranded", "10.1.0.2", ports=ports, on="vanished")
    endpoints.pod(t, "waiting", ports=ports, phase="Pending")
    endpoints.service(t, ports=[{"port": 80, "targetPort": "web"}])
    text = explain(t, "service", "web")
    expect(text, ["sends no traffic", "port named web", "http (8080/TCP)"], ["If http is the port"])
    follow(t, text)
    expect(
        explain(t, "service", "web"),
        ["no ready endpoint", "1 is not ready", "1 is without an IP", "1 is on a node that does not exist"],
        ["readiness probe"],
    )


@beyond
def narrow_role_gives_a_partial_answer(t):
    rules = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list"]}]
    t.create(RBAC, "ClusterRole", t.ns, namespace=None, rules=rules)
    narrow = t.cluster.kubeconfig(token=account_token(t, t.ns))
    top = make(t, "ConfigMap", "top")
    make(t, "Secret", "unseen", blocking(top))
    delete(t, top, "Foreground")
    t.eventually("the role holds", lambda: run(t, "kubectl", "get", "cm", kubeconfig=narrow).returncode == 0)
    text = explain(t, "cm/top", kubeconfig=narrow)
    expect(text, ["could not be read", "partial"], ["Ask again"])
    assert "Could not read (forbidden)" in text and "secrets" in text and "unseen" not in text, text
    assert "forbidden" in refusal(t, "secret/unseen", "-n", t.ns, kubeconfig=narrow)


@beyond
def hanging_and_overloaded_lists_are_gaps(t):
    make(t, "ConfigMap", "top")
    t.proxy.hold(r"^GET .*/secrets\?")
    t.proxy.fail(r"^GET .*/pods\?", 429, retry_after=3600)
    through = t.cluster.kubeconfig(t.proxy.url)
    answer = json.loads(explain(t, "cm/top", "-ojson", kubeconfig=through))
    assert answer["partial"] and {"pods", "secrets"} <= {gap["what"] for gap in answer["gaps"]}, answer


@beyond
def mistakes_get_a_short_error_with_the_nearest_match(t):
    name = f"settings-{t.ns}"
    make(t, "ConfigMap", name)
    assert "did you mean configmap?" in refusal(t, f"confgmap/{name}", "-n", t.ns)
    assert f"did you mean {name}?" in refusal(t, f"cm/{name[1:]}", "-n", t.ns)
    assert f"did you mean -n {t.ns}?" in refusal(t, f"cm/{name}")
    assert f"did you mean {t.ns}?" in refusal(t, f"cm/{name}", "-n", t.ns + "x")
    assert "did you mean --namespace?" in refusal(t, f"cm/{name}", "--namspace", t.ns)
    nowhere = t.cluster.kubeconfig(f"http://127.0.0.1:{free_port()}")
    assert "cannot reach the cluster" in refusal(t, f"cm/{name}", kubeconfig=nowhere)


@beyond
def hostile_text_stays_text(t):
    name = "a\x1b[2J\n\u202e\"'\\$(touch planted)"
    owner = absent(kind='K"];\x9b', name="b\r\x07&amp;")
    role = make(t, f"{RBAC}/Role", "plain", owner)
    roles = f"/apis/{RBAC}/namespaces/{t.ns}/roles"
    metadata = {"name": name, "finalizers": ["example.test/hold"], "ownerReferences": [ref(role)]}
    t.api.post(roles, {"metadata": metadata})
    t.api.delete(f"{roles}?fieldSelector=metadata.name!%3Dplain")
    text, as_json, dot = (explain(t, "role", name, "-o", form) for form in ("text", "json", "dot"))
    assert all(line.isprintable() for line in (text + as_json + dot).split("\n")), (text, as_json, dot)
    expect(text, ["a\\x1B[2J\\x0A\\u202E", "example.test/hold"], ["undone"])
    assert [row["name"] for row in json.loads(as_json)["tree"]] == [name, "plain", owner["name"]]
    assert 'K\\"];\\\\x9B' in dot, dot
    follow(t, text)
    assert [name_of(left) for left in t.api.items(roles)] == ["plain"]
    assert not (folder(t) / "planted").exists()


@beyond
def terminal_gets_colour_and_progress(t):
    make(t, "ConfigMap", "top")
    command = [t.binary, "explain", "cm/top", "-n", t.ns, f"--kubeconfig={t.cluster.kubeconfig(t.proxy.url)}"]

    def on_terminal(**environment):
        slow = t.proxy.hold(r"^GET .*/secrets\?")
        screen, device = pty.openpty()
        shown = b""
        with subprocess.Popen(command, stdout=device, stderr=device, env=environment), contextlib.suppress(OSError):
            os.close(device)
            while more := os.read(screen, 4096):
                shown += more
                slow.lift()
        os.close(screen)
        return shown.decode()

    shown = on_terminal()
    assert shown.startswith("\rReading from") and "\x1b[1mConfigMap" in shown, shown
    assert "\x1b[1m" not in on_terminal(NO_COLOR="1")


@beyond
def suggested_command_reaches_the_cluster_that_was_asked(t):
    held = make(t, "ConfigMap", "held", finalizers=["example.test/hold"])
    delete(t, held)
    spaced = t.cluster.kubeconfig().rename(folder(t) / "it's mine")
    text = explain(t, "cm/held", "--kubeconfig", str(spaced), "--context=local")
    elsewhere = t.cluster.kubeconfig(token="wrong")
    assert run(t, "bash", "-c", text.splitlines()[2], kubeconfig=elsewhere).returncode == 0
    gone(t, held)


@beyond
def works_as_a_kubectl_plugin(t):
    delete(t, make(t, "ConfigMap", "held", finalizers=["example.test/hold"]))
    kubeconfig = t.cluster.kubeconfig()
    run(t, "kubectl", "config", "set-context", "--current", f"--namespace={t.ns}", kubeconfig=kubeconfig)
    done = run(t, "kubectl", "skiff", "explain", "ConfigMaps", "held", kubeconfig=kubeconfig)
    assert done.returncode == 0, done
    expect(done.stdout, ["held by the finalizer example.test/hold"], ["undone"])
    daemon = run(t, "kubectl", "skiff", f"--kubeconfig={kubeconfig}")
    assert daemon.returncode == 1 and "give a command, such as explain" in daemon.stderr, daemon


@beyond
def owner_whose_kind_is_in_lower_case_is_found(t):
    make(t, "Secret", "kept", ref(make(t, "ConfigMap", "owner"), kind="configmap"))
    expect(explain(t, "secret/kept"), ["stays because its owner", "is live"], ["not whether it does its job"])


@beyond
def pod_with_a_loopback_address_is_no_endpoint(t):
    endpoints.node(t)
    endpoints.pod(t, "odd", "127.0.0.1")
    endpoints.service(t)
    expect(explain(t, "service/web"), ["no ready endpoint", "loopback"], ["No endpoint may have"])


@beyond
def has_the_habits_of_kubectl(t):
    for name, app in (("a", "web"), ("b", "web"), ("c", "db")):
        t.create("v1", "ConfigMap", name, meta={"labels": {"app": app}})

    def subjects(*arguments):
        return [item["tree"][0]["name"] for item in json.loads(explain(t, *arguments, "-ojson"))["items"]]

    assert subjects("cm", "-l", "app=web") == ["a", "b"]
    assert subjects("cm", "c", "a", "--request-timeout=30") == ["c", "a"]
    assert "has the labels app=none" in refusal(t, "cm", "-l", "app=none", "-n", t.ns)
    done = run(t, t.binary, "-n", t.ns, "-o", "yaml", "explain", "cm/absent", "cm/a")
    assert done.returncode == 1 and '"absent"' in done.stderr, done
    (folder(t) / "answer.yaml").write_text(
        f"apiVersion: v1\nkind: Answer\nmetadata: {{name: a}}\nspec:\n{indent(done.stdout, '  ')}"
    )
    parsed = run(t, "kubectl", "label", "--local", "-f", "answer.yaml", "a=b", "-ojson")
    assert json.loads(parsed.stdout)["spec"]["items"] == [json.loads(explain(t, "cm/a", "-ojson"))], parsed
    assert 'User "nobody" cannot get' in refusal(t, "cm/a", "-n", t.ns, "--as", "nobody")
    assert "partial" not in explain(t, "cm/a", "--as=somebody", "--as-group=system:masters")

    cert, key = certificate(t, "admin")
    user = {"client-certificate": str(cert), "client-key": str(key), "username": "admin", "password": "old"}
    proxy = t.new_http2_proxy(cert)
    explain(t, "cm/a", kubeconfig(t, user, server=proxy.url, certificate_authority=str(t.cluster.ca_file)))

    def printed(*arguments):
        done = run(t, t.binary, *arguments)
        assert (done.returncode, done.stderr) == (0, ""), done
        return done.stdout

    assert printed("version") == printed("--version")
    assert printed("help") == printed("--help")
    assert printed("help", "explain") == printed("explain", "--help")
    (folder(t) / "skiff").symlink_to(t.binary)
    for typed, offered in (
        ("ex", "explain"),
        ("-n shop explain dep", "deployments"),
        ("explain --all", "--all-namespaces"),
        ("explain --output = y", "yaml"),
        ("--dry", "--dry-run"),
    ):
        script = 'source <(skiff completion bash); COMP_WORDS=(skiff "$@"); COMP_CWORD=$#; '
        script += '_skiff skiff; echo "${COMPREPLY[*]}"'
        assert run(t, "bash", "-c", script, "bash", *typed.split()).stdout == f"{offered}\n", typed
    assert printed("completion", "zsh").startswith("#compdef skiff\n")
