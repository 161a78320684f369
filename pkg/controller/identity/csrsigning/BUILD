load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "csrsigning",
    visibility = [
        "//pkg/manager:__pkg__",
        "//test/certificates:__pkg__",
    ],
    deps = [
        "//pkg/controller/identity/csr",
        "//pkg/controller/identity/keys",
        "//pkg/server",
    ],
)
