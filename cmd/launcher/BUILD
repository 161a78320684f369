load("//hack/bazel_glue:rules.bzl", "WARNINGS")

cc_binary(
    name = "launcher",
    srcs = ["main.cc"],
    copts = WARNINGS,
    linkopts = ["-static"],
    # The sanitizers cannot link a static program.
    tags = ["manual"],
)
