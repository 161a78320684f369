load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "statefulset",
    visibility = [
        "//pkg/explain:__pkg__",
        "//pkg/manager:__pkg__",
    ],
    deps = [
        "//pkg/api/storage",
        "//pkg/controller/workloads/revisioned",
    ],
)

skiff_test(
    name = "statefulset_test",
    deps = [
        ":statefulset",
        "//test/fakes",
    ],
)
