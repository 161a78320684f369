load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

# Requests that are made byte by byte, and a CA.
skiff_library(
    name = "certificates",
    testonly = True,
    visibility = ["//test/fuzz:__pkg__"],
    deps = ["//pkg/controller/identity/csrsigning"],
)

# One program for the five controllers of certificates and bootstrap tokens.
skiff_test(
    name = "certificates_test",
    deps = [
        ":certificates",
        "//pkg/controller/identity/bootstrapsigner",
        "//pkg/controller/identity/csrapproving",
        "//pkg/controller/identity/csrcleaner",
        "//pkg/controller/identity/tokencleaner",
        "//test/fakes",
    ],
)
