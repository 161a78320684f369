load("//hack/bazel_glue:rules.bzl", "WARNINGS")

cc_binary(
    name = "skiff",
    srcs = ["main.cc"],
    copts = WARNINGS,
    visibility = ["//visibility:public"],
    deps = [
        "//pkg/explain",
        "//pkg/manager",
    ],
)
