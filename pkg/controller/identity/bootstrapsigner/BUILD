load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "bootstrapsigner",
    visibility = [
        "//pkg/manager:__pkg__",
        "//test/certificates:__pkg__",
    ],
    deps = [
        "//pkg/api/certificates",
        "//pkg/controller",
    ],
)
