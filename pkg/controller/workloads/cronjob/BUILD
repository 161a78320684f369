load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "cronjob",
    visibility = [
        "//pkg/explain:__pkg__",
        "//pkg/manager:__pkg__",
        "//test/fuzz:__pkg__",
    ],
    deps = [
        "//pkg/api/batch",
        "//pkg/controller/workloads",
    ],
)

skiff_test(
    name = "cronjob_test",
    deps = [
        ":cronjob",
        "//test/fakes",
    ],
)
