// Where results, state and compiled models are written, and the cache's folder.
#include "tests/cli/shell.h"

#include <catch2/generators/catch_generators.hpp>

using namespace std::string_literals;

namespace mlc::test {
namespace {

// Each lacks only a file's name.
std::string anyWriter() {
  const std::string command = "mlc run recurrent.mlir --input=4xf32=1 ";
  return GENERATE_COPY(command + "--output=@", command + "--output=@/dev/null --save-state=",
                       "mlc compile pair.mlir -O0 -o "s,
                       "mlc compile pair.mlir --emit=prepare -o "s);
}

TEST_CASE_METHOD(Shell, "a file is written where its links lead, and keeps its mode") {
  std::string writer = anyWriter();
  CAPTURE(writer);
  run("set -e; mkdir a b; ln -s a/second first; ln -s ../b/file a/second\n" + writer +
      "first; test -L first -a -L a/second; cp b/file whole");
  // Another hard link is another name, which is not replaced.
  CHECK(run("set -e; echo earlier >b/file; chmod 640 b/file; ln b/file twin\n" + writer +
            "first; test -L first; cmp b/file whole; stat -c %a b/file; cat twin; ls -A b") ==
        "640\nearlier\nfile\n");
}

TEST_CASE_METHOD(Shell, "a pipe, a device or an open file is written where it stands") {
  std::string writer = anyWriter();
  CAPTURE(writer);
  run(writer + "whole");
  std::string whole = readFile(folder / "whole");
  run("set -e; echo earlier >log; ln -s /proc/self/fd/5 link\n" + writer + "/dev/stdout >>log\n" +
      writer + "link 5>>log");
  CHECK(readFile(folder / "log") == "earlier\n" + whole + whole);
  CHECK(run("echo before; " + writer + "/dev/fd/1; echo after") == "before\n" + whole + "after\n");
  CHECK(run("mkfifo pipe; cat pipe & " + writer + "pipe; wait; test -p pipe") == whole);
  fails(writer + "/dev/full", 2, "No space left");
  fails(writer + "/dev/stdin <whole", 2, "open only for reading");
}

TEST_CASE_METHOD(Shell, "a name that cannot be written is refused before the model is read") {
  run("echo nonsense >bad.mlir; mkdir folder; ln -s loop loop; ln -s missing/file astray");
  for (std::string writer :
       {"mlc run bad.mlir --output=@", "mlc run bad.mlir --save-state=", "mlc compile bad.mlir -o ",
        "mlc compile bad.mlir --timing -o ", "mlc compile bad.mlir --emit=prepare -o "}) {
    fails(writer + "missing/file", 2, "cannot write 'missing/file': No such file");
    fails(writer + "astray", 2, "cannot write 'astray': No such file");
    fails(writer + "folder", 2, "it is a folder");
    fails(writer + "bad.mlir/file", 2, "Not a directory");
    fails(writer + "loop", 2, "Too many levels of symbolic links");
    fails(writer + std::string(300, 'x'), 2, "File name too long");
    fails(writer + "/dev/fd/99", 2, "cannot write '/dev/fd/99'");
    fails(writer + "folder/fine", 2, "bad.mlir:1:1");
  }
  CHECK(countFiles(folder / "folder") == 0);
  fails("mlc run bad.mlir --output=@result.txt", 2, "a tensor is saved as");
  fails("mlc run bad.mlir --output=@missing/result.mtx", 2, "cannot write 'missing/result.mtx'");
  fails("mlc run bad.mlir --output=@a.npy --output=@folder/../a.npy", 2, "two results");
  fails("mlc compile bad.mlir -o ./bad.mlir", 2, "would be overwritten");
}

TEST_CASE_METHOD(Shell, "every spelling of a path has one entry, and errors use the caller's") {
  run("mkdir sub; ln -s ../pair.mlir sub/link.mlir; ln -s . here");
  for (const std::string &path :
       {"pair.mlir"s, "./pair.mlir"s, "sub/../pair.mlir"s, "sub/link.mlir"s, "here/pair.mlir"s,
        (folder / "pair.mlir").native()})
    fails("mlc run " + path + " --input=0xi32= --input=2xi32=1", 3,
          "mlc: " + path + ":6:3: a is empty");
  CHECK(countFiles(folder / "cache/mlc") == 1);
}

TEST_CASE_METHOD(Shell, "a cached model's external weights are those beside the name given") {
  writeFile(folder / "a/m.onnxtxt", R"(<ir_version: 10, opset_import: ["" : 21]>
    main () => (int8[2] y) <int8[2] w = ["location": "w.bin"]> { y = Identity(w) })");
  run("mkdir b c; printf AB >a/w.bin; printf CD >b/w.bin; ln -s ../a/m.onnxtxt b; ln -s "
      "../a/m.onnxtxt c");
  std::string entry = "; stat -c %i $XDG_CACHE_HOME/mlc/*";
  std::string first = run("mlc run a/m.onnxtxt" + entry + "; ln cache/mlc/* held");
  CHECK(first.starts_with("y=2xi8=65 66\n"));
  CHECK(run("cd a; mlc run m.onnxtxt" + entry) == first);
  CHECK(run("cd b; mlc run ../a/m.onnxtxt" + entry) == first);
  fails("mlc run c/m.onnxtxt", 2, "cannot read the external weights");
  CHECK(run("cd b; mlc run m.onnxtxt") == "y=2xi8=67 68\n");
  CHECK(run("mlc run b/m.onnxtxt" + entry) == run("cd b; mlc run ./m.onnxtxt" + entry));
  CHECK(run("cd b; mlc run ../a/m.onnxtxt") == "y=2xi8=65 66\n");
}

TEST_CASE_METHOD(Shell, "cache shows mlc's own entries, and clears only those") {
  std::string heading = "folder   " + (folder / "cache/mlc").native() + "\n";
  CHECK(run("mlc cache") == heading + "entries  0\nsize     0 B\n");
  CHECK(run("mlc cache --clear") == heading + "removed  0 entries, 0 B\n");
  run("set -e; mlc inspect pair.mlir; mlc inspect pair.mlir -O0; cd cache/mlc; truncate -s 1500 *\n"
      "echo >mine.so; echo >notes.tmp; head -c 100 /dev/zero >.mlc-1-2.tmp; mkdir " +
      std::string(32, 'a') + ".so");
  CHECK(run("mlc cache") == heading + "entries  2\nsize     3.1 kB\n");
  CHECK(run("mlc cache --clear") == heading + "removed  2 entries, 3.1 kB\n");
  CHECK(run("ls -A cache/mlc") == std::string(32, 'a') + ".so\nmine.so\nnotes.tmp\n");
  fails("rm -r cache/mlc; echo >cache/mlc; mlc cache", 2, "Not a directory");
}

} // namespace
} // namespace mlc::test
