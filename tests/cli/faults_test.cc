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

TEST_CASE_METHOD(Shell, "a kill or Ctrl-C while a file is written leaves only whole files") {
  std::string signal = GENERATE("KILL", "INT");
  std::string writer =
      GENERATE("mlc run large_state.mlir --no-cache --input=i32=1 --save-state=kept/file",
               "mlc run copy.mlir --no-cache --input=@weights.bin --output=@kept/file",
               "mlc compile weights.onnxtxt -o kept/file",
               "XDG_CACHE_HOME=$PWD/kept mlc run weights.onnxtxt --input=i64=0");
  CAPTURE(signal, writer);
  writeFile(folder / "copy.mlir", "func.func @main(%x: tensor<?xi8>) -> tensor<?xi8> "
                                  "{ return %x : tensor<?xi8> }");
  writeFile(folder / "weights.onnxtxt", R"(<ir_version: 10, opset_import: ["" : 21]>
    main (int64 i) => (int8 y) <int8[33554432] w = ["location": "weights.bin"]> { y = Gather(w, i) })");
  run("mkdir kept; head -c 32M /dev/zero >weights.bin; " + writer);
  std::string sizes = "find kept -type f -printf '%s\\n' | uniq", whole = run(sizes);
  // This leaves the cache's entry out of date. The shell would have a background job ignore Ctrl-C.
  run("tr '\\0' '\\1' <weights.bin >ones; mv ones weights.bin\n"
      "env --default-signal=INT " +
      writer +
      " &\n"
      "while [ -e /proc/$!/cwd ] && ! ls -l /proc/$!/fd | grep -q '^l-w.*/kept/'; do :; done\n"
      "kill -" +
      signal + " $!; wait");
  CHECK(run(sizes) == whole);
  run(writer.find("--save-state") == std::string::npos ? writer
                                                       : writer + " --load-state=kept/file");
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
