#include "tests/cli/shell.h"

namespace mlc::test {
namespace {

const std::string pair = "mlc run pair.mlir --input=3xi32=1,2,3 --input=2xi32=4,5";
const std::string pairResults = "doubled=3xi32=2 4 6\nsquared=2xi32=16 25\n";

TEST_CASE_METHOD(Shell, "inputs bind by name, or else in order") {
  CHECK(run(pair) == pairResults);
  CHECK(run("mlc run --input b=2xi32=4,5 pair.mlir --input 3xi32=1,2,3 -O0") == pairResults);
  CHECK(run("mlc run pair.mlir --input=2xi32=4,5 --input=a=3xi32=1,2,3 --shape=a=3 --guard") ==
        pairResults);
  CHECK(run("mlc run recurrent.mlir --function=peek") == "result0=4xf32=0.5 0.5 0.5 0.5\n");
}

TEST_CASE_METHOD(Shell, "results are written, piped and compared") {
  CHECK(run(pair + " --output=squared=@b.npy") == "doubled=3xi32=2 4 6\n");
  CHECK(run(pair + " --output=@- | mlc run pair.mlir --input=@- --input=@b.npy") ==
        "doubled=3xi32=4 8 12\nsquared=2xi32=256 625\n");
  run(pair + " --expected-output=3xi32=2,4,6 --expected-output=@b.npy --verify");
  fails(pair + " --expected-output=squared=2xi32=16,26", 1,
        "result 'squared' is not the expected one");
}

TEST_CASE_METHOD(Shell, "--verify finds a tensor.empty that is read") {
  writeFile(folder / "m.mlir", R"(!t = tensor<20x20xf32>
    func.func @main(%x: !t) -> !t {
      %unfilled = tensor.empty() : !t
      %y = linalg.matmul ins(%x, %x : !t, !t) outs(%unfilled : !t) -> !t
      %z = linalg.add ins(%x, %y : !t, !t) outs(%x : !t) -> !t
      return %z : !t
    })");
  fails("mlc run m.mlir --input=20x20xf32=1 --verify", 1, "such as a tensor.empty that is read");
}

TEST_CASE_METHOD(Shell, "--verify finds a tensor.empty under an operation that ignores NaN") {
  for (auto [operation, input] : {std::pair("maxnumf", "1"), std::pair("minnumf", "-1")}) {
    writeFile(folder / "m.mlir",
              std::string(R"(func.func @main(%x: tensor<2x3xf32>) -> tensor<2xf32> {
      %unfilled = tensor.empty() : tensor<2xf32>
      %y = linalg.reduce { arith.)") +
                  operation + R"( } ins(%x : tensor<2x3xf32>)
          outs(%unfilled : tensor<2xf32>) dimensions = [1]
      return %y : tensor<2xf32> })");
    fails(std::string("mlc run m.mlir --verify --input=2x3xf32=") + input, 1, "never filled");
  }
}

TEST_CASE_METHOD(Shell, "scores keep their own names, whatever other text a model has") {
  const std::string start = R"(<ir_version: 10, opset_import: ["ai.onnx.ml" : 3]>
    main (float[N,1] x) => (string[N] label, float[N,2] scores) {)";
  writeFile(folder / "contest.onnxtxt", start + R"(
    label, scores = ai.onnx.ml.SVMClassifier<classlabels_strings = ["no", "yes"], rho = [0.0],
        coefficients = [1.0, -1.0], support_vectors = [-1.0, 1.0], vectors_per_class = [1, 1]>(x) })");
  CHECK(run("mlc run contest.onnxtxt --input=1x1xf32=2 --top=1") == "    0     4.0000  yes\n");
  writeFile(folder / "renamed.onnxtxt", start + R"(
    class, scores = ai.onnx.ml.LinearClassifier<coefficients = [1.0, -1.0], classlabels_ints = [7, 8]>(x)
    label = ai.onnx.ml.LabelEncoder<keys_int64s = [8, 7], values_strings = ["b", "a"]>(class) })");
  CHECK(run("mlc run renamed.onnxtxt --input=1x1xf32=2 --top=1") == "    0     2.0000  7\n");
}

TEST_CASE_METHOD(Shell, "a sort whose body ignores NaN keeps every item, also on threads") {
  writeFile(folder / "m.mlir", R"(func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
    %y = "stablehlo.sort"(%x) <{dimension = 0 : i64}> ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %less = arith.cmpf olt, %a, %b : tensor<f32>
      "stablehlo.return"(%less) : (tensor<i1>) -> ()
    }) : (tensor<?xf32>) -> tensor<?xf32>
    return %y : tensor<?xf32> })");
  CHECK(run("mlc run m.mlir --input=4xf32=3,nan,1,2") == "result0=4xf32=1 2 3 nan\n");
  run("seq 20000 -1 1 | sed 's/.*7$/nan/' >x.csv && { seq 20000 | grep -v '7$'; yes nan | head -n "
      "2000; } >y.csv");
  run("mlc run m.mlir --threads=2 --input=@x.csv --expected-output=@y.csv");
}

TEST_CASE_METHOD(Shell, "a classifier reads a table, and names its own classes") {
  writeFile(folder / "m.onnxtxt", R"(<ir_version: 10, opset_import: ["ai.onnx.ml" : 1]>
    main (float[N,2] x) => (string[N] label, float[N,2] scores) {
      label, scores = ai.onnx.ml.LinearClassifier<coefficients = [1.0, 0.0, 0.0, 1.0],
          intercepts = [0.0, 0.0], classlabels_strings = ["wide", "tall"]>(x) })");
  writeFile(folder / "rows.CSV", "\xEF\xBB\xBFwidth;height\r\n1,5;2\r\n");
  CHECK(run("mlc compile m.onnxtxt -o m.so && mlc run m.so --input=@rows.CSV --top=1") ==
        "    1     2.0000  tall\n");
}

TEST_CASE_METHOD(Shell, "upstream's examples print, read files and may have a schedule") {
  writeFile(folder / "m.mlir", R"(
    #csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
    func.func private @printMemrefF32(tensor<*xf32>)
    func.func private @getTensorFilename(index) -> !llvm.ptr
    func.func @main() {
      %c0 = arith.constant 0 : index
      %file = call @getTensorFilename(%c0) : (index) -> !llvm.ptr
      %a = sparse_tensor.new %file : !llvm.ptr to tensor<?x?xf32, #csr>
      %x = sparse_tensor.convert %a : tensor<?x?xf32, #csr> to tensor<?x?xf32>
      %any = tensor.cast %x : tensor<?x?xf32> to tensor<*xf32>
      call @printMemrefF32(%any) : (tensor<*xf32>) -> ()
      return
    }
    module attributes {transform.with_named_sequence} {
      transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
        %0 = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
        transform.yield
      }
    })");
  CHECK(run("mlc run m.mlir --input=TENSOR0=2x2xf32=1,0,0,2.5") ==
        "Unranked Memref base@ = 0x0 rank = 2 offset = 0 sizes = [2, 2] strides = [2, 1] data = \n"
        "[[1,   0], \n [0,   2.5]]\n");
}

TEST_CASE_METHOD(Shell, "a tilde after @ is the home folder") {
  CHECK(run("mkdir home; export HOME=$PWD/home\n" + pair +
            " --output=@~/a.npy --output=@~/b.mtx\n"
            "mlc run pair.mlir --input=@~/a.npy --input=@~/b.mtx; ls home") ==
        "doubled=3xi32=4 8 12\nsquared=2xi32=256 625\na.npy\nb.mtx\n");
}

TEST_CASE_METHOD(Shell, "a damaged model exits with 2, and says why") {
  fails("head -c 2000 digits.onnx >m.onnx; mlc run m.onnx", 2,
        "m.onnx: it is not a whole ONNX model");
  fails("echo version https://git-lfs.github.com/spec/v1 >m.onnx; mlc run m.onnx", 2,
        "m.onnx is a Git LFS pointer");
  writeFile(folder / "m.onnxtxt", R"(<ir_version: 10, opset_import: ["" : 21]>
                                     main () => (float y) { x = Neg(y) y = Neg(x) })");
  fails("mlc run m.onnxtxt", 2, "the graph has a cycle through Neg");
}

TEST_CASE_METHOD(Shell, "bad usage and bad input exit with 2, and say what was expected") {
  fails("mlc", 2, "name a command");
  fails("mlc run", 2, "MODEL is required");
  fails("mlc run missing.onnx", 2, "'missing.onnx': No such file");
  fails("mlc run pair.mlir", 2, "no --input is given for 'a' (?xi32), 'b' (2xi32)");
  fails("mlc run pair.mlir --input=1xi32=1 --input=3xf32=1", 2,
        "input 'b' is 3xf32, expected 2xi32");
  fails("mlc run pair.mlir --input=c=1xi32=1", 2, "there is no input 'c'; the model has a, b");
  fails("mlc run pair.mlir --input=a=1xi32=1 --input=a=1xi32=1", 2, "input 'a' is given twice");
  fails("mlc run pair.mlir --input=@missing.npy", 2, "missing.npy");
  writeFile(folder / "huge.mtx",
            "%%MatrixMarket matrix array integer general\n4294967296 4294967296\n");
  fails("mlc run pair.mlir --input=@huge.mtx", 2, "No file can hold an array of this size");
  fails(pair + " --input=i32=1", 2, "too many inputs");
  fails(pair + " --output=a.npy", 2, "--output takes [NAME=]@FILE");
  fails(pair + " --output=@a.npy --output=@a.npy", 2, "two results would be written");
  fails(pair + " --function=other", 2, "no function 'other'; the model has main");
  fails(pair + " --threads=0", 2, "--threads");
  fails(pair + " --shape=a=1xx", 2, "is not NAME=SIZES");
  fails(pair + " --save-state ''", 2, "name is empty");
  fails(pair + " --save-state= --json", 2, "name is empty");
  fails(pair + " '--input=[a,b]=1xi32=[1]'", 2, "there is no input '[a,b]'");
}

TEST_CASE_METHOD(Shell, "a model that fails exits with 3") {
  fails("mlc run pair.mlir --input=0xi32= --input=2xi32=1", 3, "a is empty");
  writeFile(folder / "m.onnxtxt", R"(<ir_version: 10, opset_import: ["" : 21]>
    main (int64[1] a, int64[1] i, int64[1] count) => (int64[] y) <int64 axis = {0}> {
      q = Div(count, a) e = Gather(q, i) c = Expand(e, count) s = CumSum(c, axis) y = ReduceMax(s)
    })");
  auto with = [](const std::string &a, const std::string &i, const std::string &count) {
    return "mlc run m.onnxtxt --input=1xi64=" + a + " --input=1xi64=" + i +
           " --input=1xi64=" + count;
  };
  fails(with("0", "0", "2"), 3, "Div 'q': integer division by zero");
  fails(with("1", "1", "2"), 3, "Gather 'e': an index is out of range");
  fails(with("1", "0", "2000000000000"), 3,
        "Expand 'c': the shape [2000000000000] is past the limit");
}

TEST_CASE_METHOD(Shell, "an input that an axis depends on goes into the compilation") {
  std::string command = "mlc run axis_as_input.onnxtxt --input=2x3xf32=1,2,3,4,5,6 --input=1xi64=";
  CHECK(run(command + "0") == "y=3xf32=5 7 9\n");
  CHECK(run(command + "1") == "y=2xf32=6 15\n");
  CHECK(run("mlc run axis_as_input.onnxtxt --input=axes=2x1xi64=1 --input=2x3xf32=1 --steps=2") ==
        "y=2x2xf32=[3 3][3 3]\n");
  fails("mlc compile axis_as_input.onnxtxt -o model.so", 2, "axes");
}

TEST_CASE_METHOD(Shell, "--steps slices an input with an extra axis, and repeats the others") {
  std::string command = "mlc run pair.mlir --input=2x1xi32=1,2 --input=2xi32=3,4 --steps=";
  CHECK(run(command + "2") == "doubled=2x1xi32=[2][4]\nsquared=2x2xi32=[9 16][9 16]\n");
  fails(command + "3", 2, "input 'a' holds 2 steps");
}

TEST_CASE_METHOD(Shell, "--state makes a stateless model stream") {
  std::string command = "mlc run history.onnxtxt --state='present_*=past_*' ";
  CHECK(run(command + "--steps=3 --input=3x1xf32=1,2,3 --save-state=s") ==
        "total=3x1xf32=[1][3][6]\n");
  CHECK(run(command + "--input=1xf32=4 --load-state=s") == "total=1xf32=10\n");
  CHECK(run(command + "--input=1xf32=4 --input=past_values=2xf32=10") == "total=1xf32=24\n");
  fails(command + "--input=1xf32=4 --input=past_values=2xf32=10 --load-state=s", 2,
        "both --input and --load-state");
  fails("mlc run recurrent.mlir --input=4xf32=0 --load-state=s", 2, "'s' belongs to another model");
  fails("head -c 30 s >cut && " + command + "--input=1xf32=4 --load-state=cut", 2,
        "'cut' is truncated");
}

TEST_CASE_METHOD(Shell, "resuming in a new process gives the same bits as one run") {
  std::string command = "mlc run recurrent.mlir --input=4xf32=0.1,-0.7,0.3,-1.1 ";
  run(command + "--steps=6 --output=@whole.bin --save-state=whole");
  run(command + "--steps=3 --output=@first.bin --save-state=parts");
  run(command + "--steps=3 --output=@second.bin --load-state=parts --save-state=parts");
  CHECK(readFile(folder / "first.bin") != readFile(folder / "second.bin"));
  CHECK(readFile(folder / "first.bin") + readFile(folder / "second.bin") ==
        readFile(folder / "whole.bin"));
  CHECK(readFile(folder / "parts") == readFile(folder / "whole"));
}

TEST_CASE_METHOD(Shell, "under `bazel run`, paths start where the user typed") {
  CHECK(run("export BUILD_WORKING_DIRECTORY=$PWD; mkdir -p mlc.runfiles/main; cd "
            "mlc.runfiles/main; " +
            pair) == pairResults);
}

TEST_CASE_METHOD(Shell, "a result may be written as sound") {
  writeFile(
      folder / "same.mlir",
      "func.func @main(%x: tensor<?x?xf32>) -> tensor<?x?xf32> { return %x : tensor<?x?xf32> }");
  run("mlc run same.mlir --input=1x3xf32=0.5,-2,0 --output=@mono.WAV --sample-rate=8000");
  CHECK(run("mlc run same.mlir --input=@mono.WAV --sample-rate=8000") ==
        "result0=1x3xf32=[0.5 -2 0]\n");
  run("mlc run same.mlir --input=2x3xf32=1,2,3,0,0,1 --output=@stereo.wav --sample-rate=8000");
  CHECK(run("mlc run same.mlir --input=@stereo.wav") == "result0=1x3xf32=[0.5 1 2]\n");
  fails("mlc run same.mlir --input=1x3xf32=0 --output=@x.wav", 2, "--sample-rate");
  fails("mlc run same.mlir --input=3x3xf32=0 --output=@x.wav --sample-rate=8000", 2,
        "is not sound");
}

TEST_CASE_METHOD(Shell, "one archive fills all the inputs that it names") {
  writeFile(folder / "m.mlir", R"(!t = tensor<f32>
    func.func @main(%a: !t, %b: !t, %c: !t) -> (!t, !t, !t) { return %a, %b, %c : !t, !t, !t })");
  run("mlc run m.mlir --input=f32=1 --input=f32=2 --input=f32=3 --output=@a.npy --output=@b.npy "
      "--output=@c.npy");
  run("python3 -m zipfile -c all.npz c.npy a.npy b.npy");
  CHECK(run("mlc run m.mlir --input=@all.npz") == "result0=f32=1\nresult1=f32=2\nresult2=f32=3\n");
  CHECK(run("mlc run m.mlir --input=@all.npz --input=a=f32=7") ==
        "result0=f32=7\nresult1=f32=2\nresult2=f32=3\n");
  run("python3 -m zipfile -c one.npz c.npy");
  CHECK(run("mlc run m.mlir --input=@one.npz --input=f32=7 --input=f32=8") ==
        "result0=f32=3\nresult1=f32=7\nresult2=f32=8\n");
  fails("mlc run m.mlir --input=@one.npz --input=b=f32=7", 2, "'a'");
}

} // namespace
} // namespace mlc::test
