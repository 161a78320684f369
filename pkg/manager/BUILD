load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "manager",
    visibility = ["//cmd/skiff:__pkg__"],
    deps = [
        "//pkg/controller",
        "//pkg/controller/endpoints",
        "//pkg/controller/endpointslice",
        "//pkg/controller/endpointslicemirroring",
        "//pkg/controller/garbagecollector",
        "//pkg/controller/namespaces",
        "//pkg/controller/nodelifecycle",
        "//pkg/controller/podgc",
        "//pkg/controller/tainteviction",
        "//pkg/leaderelection",
        "//pkg/server",
    ],
)
