load("//hack/bazel_glue:rules.bzl", "WARNINGS")

cc_binary(
    name = "microbenchmarks",
    srcs = ["hot_paths.cc"],
    copts = WARNINGS,
    data = ["//pkg/api:testdata"],
    deps = [
        "//pkg/controller/cleanup/garbagecollector",
        "//pkg/controller/services",
        "@libs//:benchmark",
    ],
)
