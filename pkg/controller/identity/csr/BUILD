load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "csr",
    visibility = [
        "//pkg/controller/identity:__subpackages__",
        "//test:__subpackages__",
    ],
    deps = [
        "//pkg/api/certificates",
        "//pkg/controller",
        "@libs//:openssl",
    ],
)
