load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "job",
    visibility = [
        "//pkg/explain:__pkg__",
        "//pkg/manager:__pkg__",
    ],
    deps = [
        "//pkg/api/batch",
        "//pkg/controller/workloads",
    ],
)

skiff_test(
    name = "job_test",
    deps = [
        ":job",
        "//test/fakes",
    ],
)
