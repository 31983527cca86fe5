"""The release archive."""

load("@installed//:paths.bzl", "LIBRARIES", "LLVM")

def dist(name, out, program, libraries, header):
    """Packs the program, the libraries and all that they need into a relocatable .tar.gz."""
    native.genrule(
        name = name,
        srcs = [program, header, "LICENSE", "//tools/package:templates"] + libraries,
        outs = [out],
        cmd = " ".join([
            "/usr/bin/python3 $(location //tools/package:make_dist.py) $@",
            "--program $(location {}) --header $(location {})".format(program, header),
            "--libraries",
        ] + ["$(location {})".format(library) for library in libraries] + [
            "--conda '{}' --llvm '{}'".format(LIBRARIES, LLVM),
        ]),
        # Compressing takes a while, so `//...` leaves it out.
        tags = ["manual"],
        tools = ["//tools/package:make_dist.py"],
    )
