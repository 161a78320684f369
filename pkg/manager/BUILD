load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "manager",
    private_hdrs = ["log_writer.h"],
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

skiff_test(
    name = "manager_test",
    data = glob(["testdata/*"]) + [
        "//:config/example.yaml",
        "//:docs/settings.md",
    ],
    deps = [
        ":manager",
        "//test/fakes",
    ],
)
