"""Tar and OCI archives whose bytes depend only on the files: no times, owners or order of this machine."""

import gzip
import hashlib
import io
import json
import tarfile
from pathlib import Path

OCI = "application/vnd.oci.image"
# As in deploy/Dockerfile. The user is a number, so that a kubelet can check runAsNonRoot.
PROCESS = {"User": "65532:65532", "Entrypoint": ["/bin/skiff"], "Env": ["PATH=/bin:/usr/local/bin"]}
# kubeadm's static pod names no user, and its kubeconfig and keys are root's alone.
STANDALONE_PROCESS = PROCESS | {"User": "0:0", "Entrypoint": ["/usr/local/bin/kube-controller-manager"]}


def tar_of(folder: Path, relative_to: Path) -> bytes:
    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        return member.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)

    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as archive:
        for path in sorted({folder, *folder.rglob("*")} - {relative_to}):
            archive.add(path, path.relative_to(relative_to), recursive=False, filter=anonymous)
    return output.getvalue()


def digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def encode(document: object) -> bytes:
    return json.dumps(document).encode()


def image_of(folder: Path, tag: str, architecture: str, process: dict) -> bytes:
    """The image skiff:TAG, with `folder` as its root."""
    files: dict[str, bytes] = {}

    def path_of(descriptor: dict) -> str:
        return "blobs/" + descriptor["digest"].replace(":", "/")

    def store(kind: str, content: bytes) -> dict:
        descriptor = {"mediaType": f"{OCI}.{kind}", "digest": digest(content), "size": len(content)}
        files[path_of(descriptor)] = content
        return descriptor

    def document(kind: str, **fields: object) -> bytes:
        return encode({"schemaVersion": 2, "mediaType": f"{OCI}.{kind}", **fields})

    root, name = tar_of(folder, relative_to=folder), f"skiff:{tag}"
    platform = {"os": "linux", "architecture": architecture}
    rootfs = {"type": "layers", "diff_ids": [digest(root)]}
    layer = store("layer.v1.tar+gzip", gzip.compress(root, mtime=0))
    config = store("config.v1+json", encode(platform | {"config": process, "rootfs": rootfs}))
    manifest = store("manifest.v1+json", document("manifest.v1+json", config=config, layers=[layer]))
    # containerd stores the name as it is given, and a kubelet asks for a short name in this long form.
    names = {"io.containerd.image.name": f"docker.io/library/{name}", "org.opencontainers.image.ref.name": tag}
    files["index.json"] = document("index.v1+json", manifests=[manifest | {"platform": platform, "annotations": names}])
    files["oci-layout"] = encode({"imageLayoutVersion": "1.0.0"})
    # crane and older Dockers read only this index.
    files["manifest.json"] = encode([{"Config": path_of(config), "RepoTags": [name], "Layers": [path_of(layer)]}])

    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as archive:
        for path, content in files.items():
            member = tarfile.TarInfo(path)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return output.getvalue()
