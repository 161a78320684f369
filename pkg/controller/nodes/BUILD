load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "nodes",
    visibility = [
        "//pkg/controller/nodes:__subpackages__",
    ],
    deps = [
        "//pkg/settings",
    ],
)
