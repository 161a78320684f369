load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "storage",
    visibility = [":__subpackages__"],
    deps = [
        "//pkg/api/storage",
        "//pkg/controller",
    ],
)
