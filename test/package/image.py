"""The image, read as a container runtime would and run as a pod would be."""

import hashlib
import io
import json
import signal
import subprocess
import tarfile

from package._roots import expect_main_job, finish, inside, made, put
from scenarios._runtime import ROOT, SecurePort, account_token, expect_action, folder

from harness.api import Api, ApiError
from harness.process import free_port
from harness.scenario import beyond

SECRETS = "var/run/secrets/kubernetes.io/serviceaccount"


def read_image(t, suffix=".oci.tar"):
    """The annotations, the process settings and the one layer, found through the OCI index."""
    with tarfile.open(made(t, suffix)) as archive:

        def blob(descriptor):
            content = archive.extractfile("blobs/" + descriptor["digest"].replace(":", "/")).read()
            assert descriptor["digest"] == f"sha256:{hashlib.sha256(content).hexdigest()}"
            assert descriptor["size"] == len(content)
            return content

        assert json.load(archive.extractfile("oci-layout")) == {"imageLayoutVersion": "1.0.0"}
        [entry] = json.load(archive.extractfile("index.json"))["manifests"]
        manifest = json.loads(blob(entry))
        [layer] = manifest["layers"]
        config = json.loads(blob(manifest["config"]))["config"]
        return entry["annotations"], config, tarfile.open(fileobj=io.BytesIO(blob(layer)))


def contents(layer):
    return [(member.get_info(), member.isfile() and layer.extractfile(member).read()) for member in layer]


def is_refused(t, token):
    try:
        Api(t.cluster.port, str(t.cluster.ca_file), token).get("/api")
    except ApiError as error:
        return error.status == 401
    return False


@beyond
def entry_point_works_with_a_pods_rotating_credentials(t):
    _, config, layer = read_image(t)
    root = folder(t) / "root"
    layer.extractall(root, filter="fully_trusted")
    first = account_token(t, "cluster-admin")
    [account] = t.api.items(f"/api/v1/namespaces/{t.ns}/serviceaccounts")
    put(root, f"{SECRETS}/token", first)
    put(root, f"{SECRETS}/ca.crt", t.cluster.ca_file.read_text())
    environment = [*config["Env"], "KUBERNETES_SERVICE_HOST=127.0.0.1", f"KUBERNETES_SERVICE_PORT={t.cluster.port}"]
    port = SecurePort(t)
    command = [*config["Entrypoint"], "--bind-address=127.0.0.1", f"--secure-port={port.port}"]
    user = int(config["User"].partition(":")[0])
    manager = t.launch(inside(root, *command, user=user, environment=environment))

    t.eventually("it is ready", lambda: port.get("/readyz")[0] == 200)
    expect_main_job(t)
    assert port.get("/metrics", t.cluster.token)[0] == 200

    put(root, f"{SECRETS}/token", account_token(t, "cluster-admin"))
    t.api.delete(f"/api/v1/namespaces/{t.ns}/serviceaccounts/{account['metadata']['name']}")
    t.eventually("the first token is refused", lambda: is_refused(t, first))
    expect_action(t, "it acts with the second token")
    assert manager.stop(signal.SIGTERM) == 0


@beyond
def command_of_the_reference_starts_it_standalone(t):
    _, config, layer = read_image(t)
    root = folder(t) / "root"
    layer.extractall(root, filter="fully_trusted")
    for command, standalone in (("kube-controller-manager", "true"), ("skiff", "false")):
        code, output = finish(inside(root, command, "--print-config", environment=config["Env"]))
        assert code == 0 and f"\nstandalone: {standalone}\n" in output, output


@beyond
def standalone_image_is_the_same_files_as_root_and_the_one_that_kubeadms_patch_names(t):
    annotations, config, layer = read_image(t, "-standalone.oci.tar")
    assert contents(layer) == contents(read_image(t)[2])
    assert config["User"] == "0:0"
    patch = (ROOT / "deploy/kubeadm/kube-controller-manager+json.yaml").read_text()
    assert f"value: {annotations['io.containerd.image.name']}}}" in patch
    root = folder(t) / "root"
    layer.extractall(root, filter="fully_trusted")
    code, output = finish(inside(root, *config["Entrypoint"], "--print-config", environment=config["Env"]))
    assert code == 0 and "\nstandalone: true\n" in output, output


@beyond
def is_the_package_and_nothing_else(t):
    annotations, config, layer = read_image(t)
    version = finish([t.binary, "--version"])[1].split()[1]
    assert made(t).name.startswith(f"skiff-{version}-linux-")
    assert annotations["io.containerd.image.name"].endswith(f"/skiff:{version}")
    assert config["User"] == "65532:65532"
    assert sum(member.size for member in layer) < 40_000_000
    assert [member.name for member in layer if "bin/" in member.name] == [
        "bin/skiff",
        "usr/local/bin/kube-controller-manager",
    ]
    for member in layer:
        assert member.uid == 0 and (member.issym() or member.mode in (0o644, 0o755)), member.name

    with tarfile.open(made(t, ".tar.gz")) as archive:
        packaged = {m.name.partition("/")[2]: archive.extractfile(m).read() for m in archive if m.isfile()}
    assert {member.name: layer.extractfile(member).read() for member in layer if member.isfile()} == packaged


@beyond
def dockerfile_describes_the_same_process(t):
    _, config, _ = read_image(t)
    lines = (ROOT / "deploy/Dockerfile").read_text().splitlines()
    assert dict(line.split(" ", 1) for line in lines if not line.startswith("#")) == {
        "FROM": "scratch",
        "COPY": ". /",
        "ENV": " ".join(config["Env"]),
        "USER": config["User"],
        "ENTRYPOINT": json.dumps(config["Entrypoint"]),
    }


@beyond
def crane_pushes_it_to_a_registry(t):
    address = f"127.0.0.1:{free_port()}"
    t.defer(t.cluster.spawn("registry", ["crane", "registry", "serve", f"--address={address}"]).stop)
    t.eventually("the registry answers", lambda: finish(["crane", "catalog", address])[0] == 0)
    subprocess.run(["crane", "push", made(t, ".oci.tar"), f"{address}/skiff:test"], check=True, capture_output=True)
    code, output = finish(["crane", "validate", f"--remote={address}/skiff:test"])
    assert code == 0, output
