load(":precompiled_header.bzl", "precompiled_header")
load(":rules.bzl", "TEST_FLAGS")

[
    precompiled_header(
        name = name,
        src = "common_headers.h",
        copts = copts,
        visibility = ["//visibility:public"],
        deps = ["@libs//:glog"],
    )
    for name, copts in [
        ("for_sources", []),
        ("for_tests", TEST_FLAGS),
    ]
]
