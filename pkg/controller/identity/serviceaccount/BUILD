load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "serviceaccount",
    visibility = [
        "//pkg/controller/identity:__pkg__",
        "//pkg/manager:__pkg__",
    ],
    deps = [
        "//pkg/controller/identity",
    ],
)
