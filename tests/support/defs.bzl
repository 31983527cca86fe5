"""Tests of the IR that `mlc compile --emit` prints."""

def filecheck_tests(name, srcs):
    """Makes a test of each .mlir file, and a suite of them all.

    Args:
      name: the suite's name.
      srcs: files with CHECK lines, and one line of flags such as `// RUN: --emit=bufferize -O0`.
    """
    for src in srcs:
        tools = ["//:mlc", "@installed//:FileCheck", src]
        native.sh_test(
            name = src + ".test",
            size = "small",
            srcs = ["//tests/support:filecheck.sh"],
            args = ["$(location {})".format(tool) for tool in tools],
            data = tools,
        )
    native.test_suite(name = name, tests = [src + ".test" for src in srcs])
