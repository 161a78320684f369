load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "policy",
    visibility = [
        ":__subpackages__",
        "//test/fuzz:__pkg__",
    ],
    deps = [
        "//pkg/api/policy",
        "//pkg/controller",
    ],
)
