#include "tests/cli/shell.h"

#include <catch2/generators/catch_generators.hpp>

namespace mlc::test {
namespace {

TEST_CASE_METHOD(Shell, "a full disk leaves earlier files whole") {
  // Its weights and its result are each 400 kB.
  writeFile(folder / "wide.mlir", "func.func @main() -> tensor<400000xi8> {\n"
                                  "  %w = arith.constant dense<\"0x01" +
                                      std::string(799998, '2') +
                                      "\"> : tensor<400000xi8>\n"
                                      "  return %w : tensor<400000xi8>\n}\n");
  // To mlc, a limit of 256 kB on a file's size is the same.
  std::string full = "ulimit -f 512; ";
  std::string save = "mlc run large_state.mlir --input=i32=1 --save-state=";
  writeFile(folder / "kept/file.npy", "earlier");
  for (const char *writer :
       {save.c_str(), "mlc run wide.mlir --output=@", "mlc compile wide.mlir -o "}) {
    fails(full + writer + "kept/file.npy", 2, "File too large");
    CHECK(readFile(folder / "kept/file.npy") == "earlier");
    CHECK(countFiles(folder / "kept") == 1);
  }
  // A result that was lost does not move the state on.
  fails(save + "kept/file.npy >/dev/full", 2, "cannot write standard output");
  CHECK(readFile(folder / "kept/file.npy") == "earlier");

  run("rm -r cache; " + full + "mlc run wide.mlir");
  CHECK(countFiles(folder / "cache/mlc") == 0);
}

TEST_CASE_METHOD(Shell, "a kill or Ctrl-C while state is saved leaves a whole file") {
  std::string signal = GENERATE("KILL", "INT");
  std::string command = "mlc run large_state.mlir --save-state=kept/state ";
  run("mkdir kept; " + command + "--input=i32=1");
  // The shell would have a background job ignore Ctrl-C.
  run("env --default-signal=INT " + command +
      "--input=i32=2 &\n"
      "while [ -e /proc/$!/cwd ] && ! ls -l /proc/$!/fd | grep -q /kept/; do :; done\n"
      "kill -" +
      signal + " $!; wait");
  CHECK_THAT(run(command + "--load-state=kept/state --input=i32=3"),
             ContainsSubstring("i32=1") || ContainsSubstring("i32=2"));
}

TEST_CASE_METHOD(Shell, "a crash exits with 70, and leaves a script that repeats the command") {
  // Opening the pipe waits until mlc is reading its input.
  fails("mkfifo \"it's.bin\"; mlc run recurrent.mlir \"--input=@it's.bin\" &\n"
        "exec 3>\"it's.bin\"; kill -SEGV $!; wait $!",
        70, "this is a bug in mlc");
  CHECK(run("rm \"it's.bin\"; head -c 16 /dev/zero >\"it's.bin\"; cd /; $TMPDIR/mlc-bug-*.sh") ==
        run("mlc run recurrent.mlir --input=4xf32=0"));
}

} // namespace
} // namespace mlc::test
