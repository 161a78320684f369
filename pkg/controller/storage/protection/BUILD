load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "protection",
    visibility = [
        "//pkg/controller/storage:__pkg__",
        "//pkg/explain:__pkg__",
        "//pkg/manager:__pkg__",
    ],
    deps = ["//pkg/controller/storage"],
)
