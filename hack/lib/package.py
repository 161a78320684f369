"""Makes the package's folder, its archive and the images in dist/, from what Bazel has built."""

import gzip
import platform
import re
import shutil
import stat
from pathlib import Path

import archives
import bundle
import licenses

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]


def main() -> None:
    version = re.search(r'kVersion = "(.+)"', Path("pkg/manager/version.h").read_text())[1]
    folder = Path(f"dist/skiff-{version}-linux-{ARCHITECTURE}")
    archive, image = Path(f"{folder}.tar.gz"), Path(f"{folder}.oci.tar")

    if folder.exists():
        shutil.rmtree(folder)
    libraries = bundle.write(folder)
    licenses.write(folder / "licenses", libraries)
    (folder / "config").mkdir()
    for file in ("LICENSE", "config/example.yaml"):
        shutil.copyfile(file, folder / file)
    # Whatever the umask, the image's user must be able to read everything.
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644)

    archive.write_bytes(gzip.compress(archives.tar_of(folder, relative_to=folder.parent), mtime=0))
    image.write_bytes(archives.image_of(folder, version, ARCHITECTURE, archives.PROCESS))
    standalone = Path(f"{folder}-standalone.oci.tar")
    standalone.write_bytes(
        archives.image_of(folder, f"{version}-standalone", ARCHITECTURE, archives.STANDALONE_PROCESS)
    )
    print(folder, archive, image, standalone, sep="\n")


if __name__ == "__main__":
    main()
