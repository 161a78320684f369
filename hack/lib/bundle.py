"""Gathers skiff, its loader and its libraries into a folder that needs nothing outside itself."""

import os
import re
import shutil
import subprocess
from pathlib import Path

TOOLCHAIN = Path(os.environ["SKIFF_TOOLCHAIN"])
PROGRAM = Path("bazel-bin/cmd/skiff/skiff")
LAUNCHER = Path("bazel-bin/cmd/launcher/launcher")
ZONE_DATA = TOOLCHAIN / "share/zoneinfo/tzdata.zi"

# What stands in for the toolchain's paths that libraries have compiled in, in this order. Certificates come from the
# host. Its openssl.cnf and modules do not: they are made for another build of OpenSSL.
COMPILED_IN_PATHS = {"/ssl/cert": "/etc/ssl/cert", "": "/nonexistent"}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def libraries_of(program: Path) -> dict[str, Path]:
    """All that `program` needs, directly or not, by name. glibc is the one that it was linked with, not the host's."""
    folders = [Path(output_of("gcc", "-print-sysroot")) / "lib64", TOOLCHAIN / "lib"]
    found: dict[str, Path] = {}
    unread = [program]
    while unread:
        for name in output_of("patchelf", "--print-needed", unread.pop()).split():
            if name not in found:
                found[name] = next(folder / name for folder in folders if (folder / name).exists()).resolve()
                unread.append(found[name])
    return found


def replace_paths(binary: bytes, old: bytes, new: bytes) -> bytes:
    """Rewrites C strings in place. A longer one grows into the zeros that conda leaves after each of its paths."""

    def rewrite(match: re.Match[bytes]) -> bytes:
        text = match[0].rstrip(b"\0").replace(old, new) + b"\0"
        assert len(text) <= len(match[0]), f"no room for {text!r}"
        return text.ljust(len(match[0]), b"\0")

    return re.sub(re.escape(old) + rb"[^\0]*\0+", rewrite, binary)


def install(source: Path, target: Path) -> None:
    output_of("strip", "--strip-debug", "-o", target, source)
    target.chmod(0o755)


def write(root: Path) -> list[Path]:
    """Fills bin/ and lib/skiff/ as cmd/launcher expects them, and returns the originals of the libraries."""
    # Not lib/ itself: unpacked over /usr/local, our glibc would become the host's.
    private = root / "lib/skiff"
    private.mkdir(parents=True)
    (root / "bin").mkdir()
    install(LAUNCHER, root / "bin/skiff")
    # Where the reference's image has it. In bin/, it would hide the reference on a host that runs both.
    (root / "usr/local/bin").mkdir(parents=True)
    (root / "usr/local/bin/kube-controller-manager").symlink_to("../../../bin/skiff")
    install(PROGRAM, private / "skiff.bin")
    libraries = libraries_of(PROGRAM)
    for name, source in libraries.items():
        install(source, private / name)
    (private / "skiff").symlink_to(Path(output_of("patchelf", "--print-interpreter", PROGRAM)).name)
    # For CronJobs on a host that has none, and in the image.
    (private / "zoneinfo").mkdir()
    shutil.copyfile(ZONE_DATA, private / "zoneinfo" / ZONE_DATA.name)

    # An RPATH, unlike a RUNPATH, also serves the libraries' own needs, and beats LD_LIBRARY_PATH.
    output_of("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN", private / "skiff.bin")
    # The host's name service modules are made for the host's glibc. `files` and `dns` are built into ours.
    output_of("patchelf", "--no-default-lib", private / "libc.so.6")

    for library in (private / name for name in libraries):
        for old, new in COMPILED_IN_PATHS.items():
            library.write_bytes(replace_paths(library.read_bytes(), os.fsencode(f"{TOOLCHAIN}{old}"), new.encode()))
    return list(libraries.values())
