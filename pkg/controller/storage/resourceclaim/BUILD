load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "resourceclaim",
    visibility = [
        "//pkg/controller/storage:__pkg__",
        "//pkg/manager:__pkg__",
    ],
    deps = [
        "//pkg/api/devices",
        "//pkg/controller/storage",
    ],
)
