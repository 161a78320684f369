"""The external repositories, all made from the pinned environment without a download."""

# Bazel 7 loads these although nothing here uses them.
_PLACEHOLDERS = {
    "bazel_skylib": {"bzl_library.bzl": "def bzl_library(**_kwargs):\n    pass\n"},
    "rules_cc": {"cc/defs.bzl": "\n".join([
        "cc_library = native.cc_library",
        "cc_toolchain = native.cc_toolchain",
        "cc_toolchain_suite = native.cc_toolchain_suite",
    ])},
    "rules_python": {"python/defs.bzl": "py_binary = native.py_binary\npy_test = native.py_test\n"},
}

_HEADERS = ["benchmark", "curl", "gflags", "glog", "gmock", "gtest", "openssl", "prometheus", "rapidjson", "yaml-cpp"]

_HTTPLIB_BORDER = "// " + "-" * 76

def _placeholder_impl(ctx):
    ctx.file("WORKSPACE")
    for path, text in ctx.attr.files.items():
        ctx.file(path, text)
        ctx.file(path.rpartition("/")[0] + "/BUILD" if "/" in path else "BUILD")

_placeholder = repository_rule(_placeholder_impl, attrs = {"files": attr.string_dict()})

def _libraries_impl(ctx):
    toolchain = ctx.os.environ.get("SKIFF_TOOLCHAIN") or fail("call Bazel through hack/bazel")
    for name in _HEADERS:
        ctx.symlink(toolchain + "/include/" + name, "include/" + name)

    # Split where httplib.h invites it, so that its 16,000 lines of bodies compile once.
    declarations, bodies, ending = ctx.read(toolchain + "/include/httplib.h").split(_HTTPLIB_BORDER)
    ctx.file("include/httplib.h", declarations + ending)

    # A constant regex can be shared. Compiled again for each watch's thread, it would cost 4 KiB each.
    bodies = bodies.replace("inline ", "").replace("thread_local const std::regex", "static const std::regex")
    ctx.file("httplib.cc", "#include <httplib.h>\nnamespace httplib {" + bodies + "}\n")
    ctx.template("BUILD", ctx.attr._build_file, {"%{lib}": toolchain + "/lib"})

_libraries = repository_rule(
    _libraries_impl,
    attrs = {"_build_file": attr.label(default = "//hack/bazel_glue:libraries.BUILD")},
    environ = ["SKIFF_TOOLCHAIN", "SKIFF_TOOLCHAIN_ID"],
)

def offline_repositories(name = "libs"):
    """Declares @libs, with one target for each third-party library.

    Args:
      name: the repository's name.
    """
    for placeholder, files in _PLACEHOLDERS.items():
        _placeholder(name = placeholder, files = files)
    _libraries(name = name)
