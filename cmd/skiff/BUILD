load("//hack/bazel_glue:rules.bzl", "WARNINGS")

cc_binary(
    name = "skiff",
    srcs = [
        "main.cc",
        "subcommands.cc",
        "subcommands.h",
    ],
    copts = WARNINGS,
    visibility = ["//visibility:public"],
    deps = [
        "//pkg/explain",
        "//pkg/manager",
        "//pkg/preflight",
    ],
)
