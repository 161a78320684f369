exports_files(
    [
        "config/example.yaml",
        "docs/settings.md",
    ],
    visibility = ["//pkg/manager:__pkg__"],
)
