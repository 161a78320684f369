"""The licences of the third-party code that the package carries."""

import json
import shutil
from pathlib import Path

from bundle import TOOLCHAIN

# Texts that conda does not install. They are in its package cache, but people empty that.
KEPT = Path("hack/licenses")

# By conda package. Its texts are those that it installs, and these.
KEPT_TEXTS = {
    "cpp-httplib": [],
    "gflags": ["gflags.txt"],
    "glog": ["glog.txt"],
    "keyutils": ["LGPL-2.1.txt"],
    "krb5": ["krb5.txt"],
    "libcurl": ["libcurl.txt"],
    "libgcc": ["GPL-3.0.txt"],
    "libnghttp2": ["libnghttp2.txt"],
    "libssh2": ["libssh2.txt"],
    "libstdcxx": ["GPL-3.0.txt"],
    "libzlib": ["libzlib.txt"],
    "openssl": ["openssl.txt"],
    "prometheus-cpp": ["prometheus-cpp.txt"],
    "rapidjson": ["rapidjson.txt"],
    "sysroot": [],
    "yaml-cpp": ["yaml-cpp.txt"],
    "zstd": ["zstd.txt"],
}
COMPILED_IN = {"cpp-httplib", "rapidjson"}

PREFACE = """\
skiff is under ../LICENSE. It comes with the software below, whose licences are in the folders here.
The libraries are conda-forge's builds, without debugging data and with their search paths changed.
The recipe of each conda package names its sources.
lib/skiff/zoneinfo has the IANA time zone database, which is in the public domain.

"""


def write(folder: Path, libraries: list[Path]) -> None:
    """One folder for each conda package that is compiled in or has one of `libraries`, and an index."""
    bundled = {str(library.relative_to(TOOLCHAIN)) for library in libraries}
    index = []
    for record in sorted(TOOLCHAIN.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        name = package["name"].partition("_linux-")[0]
        if name not in COMPILED_IN and bundled.isdisjoint(package["files"]):
            continue
        if name not in KEPT_TEXTS:
            raise SystemExit(f"skiff needs a library of {name}, whose licence hack/lib/licenses.py does not list")
        texts = [TOOLCHAIN / file for file in package["files"] if "share/licenses/" in file]
        title = "glibc" if name == "sysroot" else name
        (folder / title).mkdir(parents=True)
        for text in texts + [KEPT / file for file in KEPT_TEXTS[name]]:
            shutil.copyfile(text, folder / title / text.name)
        index.append(f"{title} (conda package {record.stem}): {package['license']}\n")
    (folder / "README").write_text(PREFACE + "".join(sorted(index)))
