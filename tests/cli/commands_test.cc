#include "tests/cli/shell.h"

#include <nlohmann/json.hpp>

using nlohmann::json;

namespace mlc::test {
namespace {

TEST_CASE_METHOD(Shell, "--help and --version print on standard output") {
  CHECK_THAT(run("mlc --help"), ContainsSubstring("inspect"));
  CHECK_THAT(run("mlc run --help"), ContainsSubstring("--expected-output"));
  CHECK(run("mlc --version").starts_with("mlc 0."));
}

TEST_CASE_METHOD(Shell, "run prints JSON results and statistics") {
  Outcome outcome = attempt("mlc run pair.mlir --input=1xi32=1 --input=2xi32=2,3 --json --stats");
  json results = json::parse(outcome.out).at("results"), stats = json::parse(outcome.err);
  CHECK(results.at(1).at("name") == "squared");
  CHECK(results.at(1).at("data") == json{4, 9});
  CHECK(stats.at("allocations") > 0);
  CHECK(stats.at("arena_bytes") >= 0);
  CHECK(stats.at("copied_bytes") == 0);
  CHECK(stats.at("live_bytes_at_exit") == 0);
}

TEST_CASE_METHOD(Shell, "bench reports times, and with --profile the kernels") {
  std::string command =
      "mlc bench digits.onnx --input=2x1x8x8xf32=0 --seconds=0.01 --threads=2 --profile";
  json report = json::parse(run(command + " --json"));
  CHECK(report.at("median_ms") > 0);
  CHECK(report.at("p99_ms") >= report.at("median_ms"));
  CHECK(report.at("compile_ms") > 0);
  CHECK(report.at("threads") == 2);
  json slowest = report.at("kernels").at(0);
  CHECK(slowest.at("share") > 0);
  CHECK_THAT(run(command), ContainsSubstring("GFLOP/s") && ContainsSubstring(slowest.at("name")));
}

TEST_CASE_METHOD(Shell, "inspect shows the signature, the state and the work") {
  json report = json::parse(run("mlc inspect digits.onnx --json"));
  json input = report.at("functions").at(0).at("inputs").at(0);
  CHECK(input.at("name") == "image");
  CHECK(input.at("shape") == json{-1, 1, 8, 8});
  CHECK(report.at("weight_bytes") > 0);
  CHECK(report.at("flops") > 0);
  CHECK(json::parse(run("mlc inspect digits.onnx --json --input=8x1x8x8xf32=0")).at("flops") >
        report.at("flops"));
  CHECK_THAT(run("mlc inspect recurrent.mlir"),
             ContainsSubstring("function peek\n") && ContainsSubstring("state    h: 4xf32\n"));
}

TEST_CASE_METHOD(Shell, "names from a model stay text") {
  writeFile(
      folder / "odd.mlir",
      R"(func.func @main(%x: i32 {mlc.name = "\1B[2J\22\FF"}) -> (i32 {mlc.name = "\1B]0;\0A\22\FF"}) { return %x : i32 })");
  for (const char *command :
       {"run odd.mlir", "run odd.mlir --input=i32=1", "run odd.mlir --input=f32=1",
        "inspect odd.mlir", "bench odd.mlir --seconds=0"}) {
    Outcome outcome = attempt(std::string("mlc ") + command);
    CHECK_THAT(outcome.out + outcome.err,
               ContainsSubstring("\"") && !ContainsSubstring("\x1b") && !ContainsSubstring("\xff"));
  }
  CHECK(json::parse(run("mlc inspect odd.mlir --json"))
            .at("functions")
            .at(0)
            .at("inputs")
            .at(0)
            .at("name") == "\x1b[2J\"\uFFFD");
  CHECK(json::accept(run("mlc run odd.mlir --input=i32=1 --json")));
  CHECK(run("mlc run odd.mlir --input=i32=1 | wc -l") == "1\n");

  writeFile(folder / "symbol.mlir",
            R"(func.func @"a\22\0A.text; %s"(%x: i32) -> i32 { return %x : i32 })");
  CHECK(run("mlc compile symbol.mlir -o m.so && mlc run m.so --input=i32=7") == "result0=i32=7\n");
  CHECK(json::parse(run("mlc inspect m.so --json")).at("functions").at(0).at("name") ==
        "a\"\n.text; %s");
}

TEST_CASE_METHOD(Shell, "test runs ONNX's test folders") {
  writeFile(folder / "copy.mlir", "func.func @main(%x: tensor<1x1x8x8xf32>) -> tensor<1x1x8x8xf32> "
                                  "{ return %x : tensor<1x1x8x8xf32> }");
  run("set -e; data=all/good/test_data_set_0; mkdir -p $data; cp digits.onnx all/good/model.onnx\n"
      "mlc run copy.mlir --input=@seven.png --output=@$data/input_0.pb\n"
      "mlc run digits.onnx --input=@seven.png --output=@$data/output_0.pb\n"
      "cp -r all/good all/bad; cp -r $data all/bad/test_data_set_1\n"
      "mlc run copy.mlir --input=1x1x8x8xf32=0 --output=@all/bad/test_data_set_1/input_0.pb");
  CHECK(run("mlc test all/good") == "PASS all/good\n1 passed, 0 failed\n");
  Outcome outcome = attempt("mlc test all");
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.out,
             ContainsSubstring("FAIL all/bad: test_data_set_1: result 'probabilities'") &&
                 ContainsSubstring("1 passed, 1 failed"));
  fails("echo nonsense >all/good/model.onnx; mlc test all/good", 2, "1 of 1 tests failed");
  fails("mlc test missing", 2, "no model.onnx in 'missing'");
}

TEST_CASE_METHOD(Shell, "compile prints a stage, or writes a file that run takes") {
  CHECK_THAT(run("mlc compile pair.mlir --emit=bufferize"), ContainsSubstring("memref"));
  fails("mlc compile pair.mlir --emit=other", 2, "bufferize");
  fails("mlc compile pair.mlir", 2, "-o FILE");
  fails("mlc compile pair.mlir -o pair.mlir", 2, "would be overwritten");
  run("mlc compile history.onnxtxt --state=present_values=past_values --target-cpu=x86-64 -o "
      "model.so");
  CHECK(run("mlc run model.so --steps=3 --input=1xf32=2") == "total=3x1xf32=[2][4][6]\n");
}

TEST_CASE_METHOD(Shell, "a file for another architecture is written, and not run") {
  run("mlc compile pair.mlir --target-cpu=neoverse-v1 -o arm.so");
  fails("mlc inspect arm.so", 2, "compiled for AArch64, and this CPU is x86-64");
  fails("mlc inspect pair.mlir --target-cpu=neoverse-v1", 2, "compile the model to a file");
}

TEST_CASE_METHOD(Shell, "bench times the pieces of more threads than there are CPUs") {
  run("echo 'func.func @main(%x: tensor<4000000xf32>) -> tensor<4000000xf32> {"
      " %y = math.exp %x : tensor<4000000xf32> return %y : tensor<4000000xf32> }' >wide.mlir");
  CHECK_THAT(run("mlc bench wide.mlir --input=4000000xf32=1 --time-pieces --threads=64"),
             ContainsSubstring(R"("threads":64)"));
}

TEST_CASE_METHOD(Shell, "compile --timing reports on standard error, and still writes the model") {
  for (const char *flags : {"", " -o model.so"}) {
    Outcome outcome = attempt(std::string("mlc compile recurrent.mlir --timing") + flags);
    CHECK(outcome.status == 0);
    CHECK(outcome.out.empty());
    CHECK_THAT(outcome.err, ContainsSubstring("bufferize"));
  }
  CHECK(run("mlc run model.so --function=peek") == "result0=4xf32=0.5 0.5 0.5 0.5\n");
}

TEST_CASE_METHOD(Shell, "the C example runs with either library") {
  std::string answer = run("$ROOT/examples/c_api/classify digits.onnx");
  CHECK(answer.starts_with("7, with probability"));
  CHECK(run("mlc compile digits.onnx -o digits.so && $ROOT/examples/c_api/classify_compiled "
            "digits.so") == answer);
  fails("$ROOT/examples/c_api/classify_compiled digits.onnx", 1, "is not a compiled model");
}

#if !__has_feature(address_sanitizer) && defined(NDEBUG)
TEST_CASE("the runtime library is small, and needs no C++") {
  std::string library = readFile("runtime/libmlc_runtime.so");
  CHECK(library.size() < 200'000);
  CHECK(library.find("libstdc++") == std::string::npos);
}
#endif

} // namespace
} // namespace mlc::test
