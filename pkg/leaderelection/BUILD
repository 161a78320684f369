load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "leaderelection",
    visibility = ["//pkg/manager:__pkg__"],
    deps = [
        "//pkg/client",
        "//pkg/settings",
    ],
)
