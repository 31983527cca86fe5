#include "tests/cli/shell.h"

#include <catch2/generators/catch_generators.hpp>

namespace mlc::test {
namespace {

TEST_CASE_METHOD(Shell, "a full disk leaves earlier files whole") {
  std::string command = "mlc run large_state.mlir --input=i32=1 ";
  writeFile(folder / "kept/file.npy", "earlier");
  for (const std::string &writer :
       {command + "--save-state=", command + "--steps=100000 --output=@",
        std::string("mlc compile digits.onnx -o ")}) {
    fails("ulimit -f 8; " + writer + "kept/file.npy", 2, "File too large");
    CHECK(readFile(folder / "kept/file.npy") == "earlier");
    CHECK(countFiles(folder / "kept") == 1);
  }
  // A result that was lost does not move the state on.
  fails(command + "--save-state=kept/file.npy >/dev/full", 2, "cannot write standard output");
  CHECK(readFile(folder / "kept/file.npy") == "earlier");
  CHECK(run("ulimit -f 1; mlc run recurrent.mlir --function=peek --output=@- | wc -c") == "144\n");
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
