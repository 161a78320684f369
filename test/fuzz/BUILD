load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

# hack/fuzz compiles this with Clang and libFuzzer.
skiff_library(
    name = "fuzz",
    testonly = True,
    textual_hdrs = ["//pkg/api:wire_test.h"],
    deps = [
        "//pkg/controller/policy",
        "//pkg/controller/services",
        "//pkg/controller/workloads/cronjob",
        "//test/certificates",
    ],
)

skiff_test(
    name = "fuzz_test",
    data = ["//pkg/api:testdata"],
    deps = [":fuzz"],
)
