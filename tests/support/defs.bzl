"""Tests of the IR that mlc-opt or `mlc compile --emit` prints."""

def filecheck_tests(name, srcs, tool = "//:mlc"):
    """Makes a test of each .mlir file, and a suite of them all.

    Args:
      name: the suite's name.
      srcs: files with CHECK lines, and one line of flags such as `// RUN: --emit=bufferize -O0`.
      tool: `//:mlc` or `//:mlc-opt`.
    """
    for src in srcs:
        tools = [tool, "@installed//:FileCheck", src]
        native.sh_test(
            name = src + ".test",
            size = "small",
            srcs = ["//tests/support:filecheck.sh"],
            args = ["$(location {})".format(each) for each in tools],
            data = tools,
        )
    native.test_suite(name = name, tests = [src + ".test" for src in srcs])
