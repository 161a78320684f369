load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "revisioned",
    visibility = ["//pkg/controller/workloads:__subpackages__"],
    deps = [
        "//pkg/api/apps",
        "//pkg/controller/workloads",
    ],
)
