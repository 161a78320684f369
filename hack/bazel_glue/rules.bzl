"""The two rules that every package uses."""

WARNINGS = [
    "-Wall",
    "-Wextra",
    "-Wconversion",
    "-Werror",
    # Designated initialisers leave defaults out on purpose.
    "-Wno-missing-field-initializers",
]

# Optimising a test only slows its compilation.
TEST_FLAGS = ["-O0", "-DSKIFF_TEST"]

def _compilation(for_tests):
    header = "for_tests" if for_tests else "for_sources"
    include = ["-include", "$(BINDIR)/hack/bazel_glue/%s.h" % header, "-Winvalid-pch"]
    return {
        "additional_compiler_inputs": ["//hack/bazel_glue:" + header],
        "copts": WARNINGS + include + (TEST_FLAGS if for_tests else []),
    }

def skiff_library(name, private_hdrs = [], testonly = False, **kwargs):
    """A library of all of a folder's sources but its tests.

    Args:
      name: the folder's name.
      private_hdrs: the headers that only the folder itself may include.
      testonly: whether only tests use it.
      **kwargs: passed to cc_library.
    """
    native.cc_library(
        name = name,
        srcs = native.glob(["*.cc"], exclude = ["*_test.cc", "*_benchmark.cc"], allow_empty = True) + private_hdrs,
        hdrs = native.glob(["*.h"], exclude = ["*_test.h"] + private_hdrs),
        testonly = testonly,
        **(_compilation(testonly) | kwargs)
    )

def skiff_test(name, deps, **kwargs):
    """One GoogleTest program of all of a folder's tests.

    Args:
      name: the folder's name and `_test`.
      deps: what the tests need beside GoogleTest.
      **kwargs: passed to cc_test.
    """
    native.cc_library(
        name = name + "_cases",
        testonly = True,
        srcs = native.glob(["*_test.cc", "*_test.h"], allow_empty = True),
        deps = deps + ["@libs//:gtest"],
        alwayslink = True,
        **_compilation(True)
    )
    native.cc_test(name = name, size = "medium", deps = [name + "_cases"], **kwargs)
