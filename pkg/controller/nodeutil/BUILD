load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "nodeutil",
    visibility = [
        "//pkg/controller:__subpackages__",
        "//test:__subpackages__",
    ],
    deps = [
        "//pkg/client",
        "//pkg/settings",
    ],
)
