load("//hack/bazel_glue:rules.bzl", "WARNINGS")

cc_library(
    name = "tunables",
    hdrs = ["tunables.h"],
    visibility = ["//cmd/launcher:__pkg__"],
)

cc_binary(
    name = "skiff",
    srcs = ["main.cc"],
    copts = WARNINGS,
    visibility = ["//visibility:public"],
    deps = [
        ":tunables",
        "//pkg/explain",
        "//pkg/manager",
    ],
)
