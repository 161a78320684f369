load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "ephemeral",
    visibility = [
        "//pkg/controller/storage:__pkg__",
        "//pkg/manager:__pkg__",
    ],
    deps = ["//pkg/controller/storage"],
)
