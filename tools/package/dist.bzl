"""The release archive."""

load("@installed//:paths.bzl", "LIBRARIES", "LLVM", "SYSROOT")

def dist(name, out, program, libraries, headers):
    """Packs the program, the libraries and all that they need into a relocatable .tar.gz."""
    native.genrule(
        name = name,
        srcs = [program, "LICENSE", "//tools/package:templates"] + headers + libraries,
        outs = [out],
        cmd = " ".join([
            "/usr/bin/python3 -B $(location //tools/package:make_dist.py) $@",
            "--program $(location {})".format(program),
            "--headers",
        ] + ["$(location {})".format(header) for header in headers] + [
            "--libraries",
        ] + ["$(location {})".format(library) for library in libraries] + [
            "--conda '{}' --llvm '{}'".format(LIBRARIES, LLVM),
        ]) + select({
            "//third_party:arm_sysroot": " --sysroot '{}'".format(SYSROOT),
            "//conditions:default": "",
        }),
        # Compressing takes a while, so `//...` leaves it out.
        tags = ["manual"],
        tools = ["//tools/package:bundle.py", "//tools/package:make_dist.py"],
    )
