"""The two rules that every package uses."""

WARNINGS = [
    "-Wall",
    "-Wextra",
    "-Wconversion",
    "-Werror",
    # Designated initialisers leave defaults out on purpose.
    "-Wno-missing-field-initializers",
]

def skiff_library(name, **kwargs):
    """A library of all of a folder's sources but its tests.

    Args:
      name: the folder's name.
      **kwargs: passed to cc_library.
    """
    native.cc_library(
        name = name,
        srcs = native.glob(["*.cc"], exclude = ["*_test.cc", "*_benchmark.cc"], allow_empty = True),
        hdrs = native.glob(["*.h"], exclude = ["*_test.h"]),
        copts = WARNINGS,
        **kwargs
    )

def skiff_test(name, deps, **kwargs):
    """One GoogleTest program of all of a folder's tests.

    Args:
      name: the folder's name and `_test`.
      deps: what the tests need beside GoogleTest.
      **kwargs: passed to cc_test.
    """
    native.cc_test(
        name = name,
        size = "medium",
        srcs = native.glob(["*_test.cc", "*_test.h"], allow_empty = True),
        copts = WARNINGS,
        deps = deps + ["@libs//:gtest"],
        **kwargs
    )
