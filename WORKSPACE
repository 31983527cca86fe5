workspace(name = "mlc")

load("//third_party:repositories.bzl", "forwarding_rules", "installed_toolchain", "onnx_sources")

# Bazel downloads these three unless they are defined first.
forwarding_rules(
    name = "rules_cc",
    file = "cc/defs.bzl",
    rules = [
        "cc_binary",
        "cc_import",
        "cc_library",
        "cc_proto_library",
        "cc_test",
        "cc_toolchain",
        "cc_toolchain_suite",
    ],
)

forwarding_rules(
    name = "rules_python",
    file = "python/defs.bzl",
    rules = [
        "py_binary",
        "py_library",
        "py_test",
    ],
)

local_repository(
    name = "bazel_skylib",
    path = "/usr/share/bazel/tools/skylib",
)

installed_toolchain(name = "installed")

onnx_sources(name = "arm_onnx")

register_toolchains(
    "@installed//:cross_toolchain",
    "@installed//:native_toolchain",
)
