load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "backends",
    visibility = [
        "//pkg/controller/endpoints:__pkg__",
        "//pkg/controller/endpointslice:__pkg__",
        "//pkg/controller/endpointslicemirroring:__pkg__",
        "//pkg/explain:__pkg__",
        "//test/fuzz:__pkg__",
        "//test/microbenchmarks:__pkg__",
    ],
    deps = ["//pkg/controller"],
)

skiff_test(
    name = "backends_test",
    deps = [
        ":backends",
        "//test/fakes",
    ],
)
