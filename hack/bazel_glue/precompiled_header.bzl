"""A GCC precompiled header, for which Bazel has no rule of its own."""

def _precompiled_header_impl(ctx):
    toolchain = ctx.attr._toolchain[cc_common.CcToolchainInfo]
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    libraries = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps]).compilation_context
    header = ctx.actions.declare_file(ctx.label.name + ".h")
    compiled = ctx.actions.declare_file(header.basename + ".gch")
    ctx.actions.symlink(output = header, target_file = ctx.file.src)

    # GCC uses the result only for files that are compiled with the same flags.
    variables = cc_common.create_compile_variables(
        cc_toolchain = toolchain,
        feature_configuration = features,
        output_file = compiled.path,
        preprocessor_defines = libraries.defines,
        source_file = header.path,
        system_include_directories = libraries.system_includes,
        use_pic = True,
        user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts + ["-x", "c++-header"],
    )
    ctx.actions.run(
        arguments = cc_common.get_memory_inefficient_command_line(
            action_name = "c++-compile",
            feature_configuration = features,
            variables = variables,
        ),
        executable = toolchain.compiler_executable,
        inputs = depset([header], transitive = [libraries.headers]),
        mnemonic = "PrecompileHeader",
        outputs = [compiled],
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([header, compiled]))]

precompiled_header = rule(
    _precompiled_header_impl,
    doc = "Makes NAME.h and NAME.h.gch.",
    attrs = {
        "copts": attr.string_list(),
        "deps": attr.label_list(providers = [CcInfo]),
        "src": attr.label(allow_single_file = [".h"]),
        "_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
    toolchains = ["@bazel_tools//tools/cpp:toolchain_type"],
)
