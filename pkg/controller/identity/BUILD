load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "identity",
    visibility = [
        "//pkg/controller/identity:__subpackages__",
        "//pkg/manager:__pkg__",
    ],
    deps = [
        "//pkg/api/accounts",
        "//pkg/controller",
    ],
)

skiff_test(
    name = "identity_test",
    deps = [
        "//pkg/controller/identity/legacytokens",
        "//pkg/controller/identity/roleaggregation",
        "//pkg/controller/identity/rootca",
        "//pkg/controller/identity/tokens",
        "//test/fakes",
    ],
)
