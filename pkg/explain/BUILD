load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "explain",
    visibility = [
        "//cmd/skiff:__pkg__",
        "//pkg/preflight:__pkg__",
    ],
    deps = [
        "//pkg/client",
        "//pkg/controller/cleanup/garbagecollector",
        "//pkg/controller/services",
        "//pkg/controller/storage/binder",
        "//pkg/controller/storage/protection",
        "//pkg/controller/workloads/cronjob",
        "//pkg/controller/workloads/daemonset",
        "//pkg/controller/workloads/deployment",
        "//pkg/controller/workloads/job",
        "//pkg/controller/workloads/statefulset",
    ],
)

skiff_test(
    name = "explain_test",
    deps = [
        ":explain",
        "//test/fakes",
    ],
)
