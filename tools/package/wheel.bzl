"""The Python package's wheel."""

load("@installed//:paths.bzl", "LIBRARIES", "LLVM")

def wheel(name, out, project, sources, command, program, library, extension):
    """Packs the package, the program and all that they need. The name `out` gives the version and the tags."""
    files = {
        "command": command,
        "extension": extension,
        "library": library,
        "program": program,
        "project": project,
    }
    native.genrule(
        name = name,
        srcs = files.values() + [sources, "LICENSE"],
        outs = [out],
        cmd = " ".join([
            "/usr/bin/python3 -B $(location //tools/package:make_wheel.py) $@",
            "--sources $(locations {})".format(sources),
            "--conda '{}' --llvm '{}'".format(LIBRARIES, LLVM),
        ] + ["--{} $(location {})".format(flag, file) for flag, file in files.items()]),
        # Compressing takes a while, so `//...` leaves it out.
        tags = ["manual"],
        tools = ["//tools/package:" + script for script in ["bundle.py", "make_wheel.py", "symbol_versions.py"]],
    )
