// Operations of the sparse_tensor dialect that have no dense twin.
#include "tests/sparse/support.h"

using namespace mlc;
using namespace mlc::testing;

namespace {

const Names types = {
    {"CSR", "tensor<2x3xf32" + csr + ">"},
    {"CSC", "tensor<2x3xf32" + csc + ">"},
    {"COO", "tensor<2x3xf32" + coo + ">"},
    {"Rows", "tensor<2x3xf32" + encoding("(i, j) -> (i : compressed, j : dense)") + ">"},
    {"Blocks", "tensor<2x3xf32" +
                   encoding("(i, j) -> (i : dense, j floordiv 3 : compressed, j mod 3 : dense)") +
                   ">"},
    {"Dense", "tensor<2x3xf32>"},
    {"csr", csr},
    {"each", R"({indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
                 iterator_types = ["parallel", "parallel"]})"},
};

// The results as text, or the error. Both paths must agree.
std::string resultOf(const std::string &text, const std::vector<std::string> &literals = {}) {
  std::vector<io::Tensor> inputs;
  inputs.reserve(literals.size());
  for (const std::string &literal : literals)
    inputs.push_back(valueOf(io::readValue(literal)));
  std::array<std::string, 2> printed;
  for (bool optimize : {false, true}) {
    auto outcome = fuzz::run(substitute(text, types), inputs, {.optimize = optimize});
    if (!outcome) {
      // The file's name differs from run to run.
      printed[optimize] = llvm::StringRef(errorOf(std::move(outcome))).split(".mlir").second;
      continue;
    }
    for (const io::Tensor &result : outcome->results)
      printed[optimize] += (printed[optimize].empty() ? "" : " ") + io::formatTensor(result);
  }
  CHECK(printed[0] == printed[1]);
  return printed[0];
}

const std::string matrix = "2x3xf32=1,0,2,0,3,0";

const std::string assembleCsr = R"(
  func.func @main(%p: tensor<?xindex>, %c: tensor<?xindex>, %v: tensor<?xf32>) -> $CSR {
    %a = sparse_tensor.assemble (%p, %c), %v : (tensor<?xindex>, tensor<?xindex>), tensor<?xf32> to $CSR
    return %a : $CSR
  })";

} // namespace

TEST_CASE("assemble takes arrays with room to spare, and refuses malformed ones") {
  CHECK(resultOf(assembleCsr, {"3xi64=0,2,3", "4xi64=0,2,1,99", "4xf32=1,2,3,4"}) ==
        "2x3xf32=[1 0 2][0 3 0]");
  auto [positions, coordinates, message] = GENERATE(table<std::string, std::string, std::string>({
      {"3xi64=0,2,1", "3xi64=0,2,1", "never decrease"},
      {"3xi64=0,2,4", "3xi64=0,2,1", "shorter"},
      {"2xi64=0,2", "3xi64=0,2,1", "shorter"},
      {"3xi64=0,2,3", "3xi64=0,3,1", "out of range"},
      {"3xi64=0,2,3", "3xi64=2,0,1", "unsorted"},
  }));
  CHECK_THAT(resultOf(assembleCsr, {positions, coordinates, "3xf32=1,2,3"}),
             ContainsSubstring(":3:") && ContainsSubstring(message));
}

TEST_CASE("duplicates of an unordered COO tensor add up") {
  CHECK(resultOf(R"(
    !any = tensor<2x3xf32, #sparse_tensor.encoding<{map = (i, j) ->
        (i : compressed(nonunique, nonordered), j : singleton(nonunique, nonordered))}>>
    func.func @main(%c: tensor<4x2xindex>, %v: tensor<4xf32>) -> ($Dense, index, $Dense) {
      %p = arith.constant dense<[0, 4]> : tensor<2xindex>
      %a = sparse_tensor.assemble (%p, %c), %v : (tensor<2xindex>, tensor<4x2xindex>), tensor<4xf32> to !any
      %d = sparse_tensor.convert %a : !any to $Dense
      %s = sparse_tensor.convert %a : !any to $CSR
      %n = sparse_tensor.number_of_entries %s : $CSR
      %q = linalg.mul ins(%a, %a : !any, !any) outs(%d : $Dense) -> $Dense
      return %d, %n, %q : $Dense, index, $Dense
    })",
                 {"4x2xi64=1,2,0,1,1,2,0,0", "4xf32=1,2,3,4"}) ==
        "2x3xf32=[4 2 0][0 0 4] i64=3 2x3xf32=[16 4 0][0 0 16]");
}

TEST_CASE("disassemble interleaves COO coordinates, and checks its buffers") {
  std::string text = R"(
    func.func @main(%a: $COO, %c: tensor<?x2xindex>) -> (tensor<?x2xindex>, tensor<4xf32>, index) {
      %p = tensor.empty() : tensor<2xindex>
      %v = arith.constant dense<9.0> : tensor<4xf32>
      %rp, %rc, %rv, %np, %nc, %nv = sparse_tensor.disassemble %a : $COO
          out_lvls(%p, %c : tensor<2xindex>, tensor<?x2xindex>) out_vals(%v : tensor<4xf32>)
          -> (tensor<2xindex>, tensor<?x2xindex>), tensor<4xf32>, (index, index), index
      return %rc, %rv, %nv : tensor<?x2xindex>, tensor<4xf32>, index
    })";
  CHECK(resultOf(text, {matrix, "3x2xi64=0"}) == "3x2xi64=[0 0][0 2][1 1] 4xf32=1 2 3 9 i64=3");
  CHECK_THAT(resultOf(text, {matrix, "2x2xi64=0"}), ContainsSubstring("it holds 4 of 6 elements"));
}

TEST_CASE("constants are sparse however they are written") {
  CHECK(resultOf(R"(
    !huge = tensor<1000000x1000000xf32$csr>
    func.func @main() -> ($CSC, $CSR, index) {
      %listed = arith.constant sparse<[[1, 2], [0, 1]], [5.0, 7.0]> : $Dense
      %a = sparse_tensor.convert %listed : $Dense to $CSC
      %b = arith.constant dense<[[0.0, 1.0, 0.0], [2.0, 0.0, 0.0]]> : $CSR
      %few = arith.constant sparse<[[1, 2], [999999, 1]], [5.0, 7.0]> : tensor<1000000x1000000xf32>
      %c = sparse_tensor.convert %few : tensor<1000000x1000000xf32> to !huge
      %n = sparse_tensor.number_of_entries %c : !huge
      return %a, %b, %n : $CSC, $CSR, index
    })") == "2x3xf32=[0 7 0][0 0 5] 2x3xf32=[0 1 0][2 0 0] i64=2");
}

TEST_CASE("foreach inserts in any order") {
  CHECK(resultOf(R"(
    func.func @main(%a: $CSC) -> tensor<3x2xf32$csr> {
      %e = bufferization.alloc_tensor() : tensor<3x2xf32$csr>
      %f = sparse_tensor.foreach in %a init(%e) : $CSC, tensor<3x2xf32$csr> -> tensor<3x2xf32$csr> do {
      ^bb0(%i: index, %j: index, %v: f32, %t: tensor<3x2xf32$csr>):
        %n = tensor.insert %v into %t[%j, %i] : tensor<3x2xf32$csr>
        sparse_tensor.yield %n : tensor<3x2xf32$csr>
      }
      %r = sparse_tensor.load %f hasInserts : tensor<3x2xf32$csr>
      return %r : tensor<3x2xf32$csr>
    })",
                 {matrix}) == "3x2xf32=[1 0][0 3][2 0]");
}

TEST_CASE("semiring operations see which entries are stored") {
  CHECK(resultOf(R"(
    func.func @main(%a: $CSR) -> $CSR {
      %e = tensor.empty() : $CSR
      %r = linalg.generic $each ins(%a : $CSR) outs(%e : $CSR) {
      ^bb0(%x: f32, %o: f32):
        %v = sparse_tensor.unary %x : f32 to f32 present = {} absent = {
          %one = arith.constant 1.0 : f32
          sparse_tensor.yield %one : f32
        }
        linalg.yield %v : f32
      } -> $CSR
      return %r : $CSR
    })",
                 {matrix}) == "2x3xf32=[0 1 0][1 0 1]");
}

TEST_CASE("slices, concatenation and lookups") {
  CHECK(resultOf(R"(
    !slice = tensor<2x2xf32, #sparse_tensor.encoding<{map = (i : #sparse_tensor<slice(0, 2, 1)>,
        j : #sparse_tensor<slice(0, 2, 2)>) -> (i : dense, j : compressed)}>>
    func.func @main(%a: $CSR, %i: index) -> (tensor<2x5xf32>, f32) {
      %s = tensor.extract_slice %a[0, 0] [2, 2] [1, 2] : $CSR to !slice
      %c = sparse_tensor.concatenate %s, %a {dimension = 1 : index} : !slice, $CSR to tensor<2x5xf32>
      %x = tensor.extract %a[%i, %i] : $CSR
      return %c, %x : tensor<2x5xf32>, f32
    })",
                 {matrix, "i64=1"}) == "2x5xf32=[1 2 1 0 2][0 0 0 3 0] f32=3");
}

TEST_CASE("elements may be converted, complex or boolean") {
  CHECK(resultOf(R"(
    func.func @main(%a: $CSR, %b: tensor<1x2xi1$csr>, %z: tensor<1x2xcomplex<f64>$csr>)
        -> (tensor<2x3xi8$csr>, tensor<1x2xi1>, index) {
      %i = sparse_tensor.convert %a : $CSR to tensor<2x3xi8$csr>
      %d = sparse_tensor.convert %b : tensor<1x2xi1$csr> to tensor<1x2xi1>
      %e = tensor.empty() : tensor<1x2xcomplex<f64>$csr>
      %s = linalg.add ins(%z, %z : tensor<1x2xcomplex<f64>$csr>, tensor<1x2xcomplex<f64>$csr>)
          outs(%e : tensor<1x2xcomplex<f64>$csr>) -> tensor<1x2xcomplex<f64>$csr>
      %n = sparse_tensor.number_of_entries %s : tensor<1x2xcomplex<f64>$csr>
      return %i, %d, %n : tensor<2x3xi8$csr>, tensor<1x2xi1>, index
    })",
                 {matrix, "1x2xi1=0,1", "1x2xcomplex<f64>=0,0,0,1"})
            .starts_with("2x3xi8=[1 0 2][0 3 0] 1x2xi1=[0 1] i64=1"));
}

TEST_CASE("a 2:4 matrix multiplies") {
  CHECK(resultOf(R"(
    !nm = tensor<2x4xf32, #sparse_tensor.encoding<{map = (i, j) ->
        (i : dense, j floordiv 4 : dense, j mod 4 : structured[2, 4]), crdWidth = 8}>>
    func.func @main(%a: !nm, %x: tensor<4xf32>, %y: tensor<2xf32>) -> tensor<2xf32> {
      %r = linalg.matvec ins(%a, %x : !nm, tensor<4xf32>) outs(%y : tensor<2xf32>) -> tensor<2xf32>
      return %r : tensor<2xf32>
    })",
                 {"2x4xf32=0,1,0,2,0,0,3,0", "4xf32=1,10,100,1000", "2xf32=0"}) ==
        "2xf32=2010 300");
}

TEST_CASE("the file that new would read is an input") {
  CHECK(resultOf(R"(
    func.func @main(%file: !llvm.ptr) -> $CSR {
      %a = sparse_tensor.new %file : !llvm.ptr to $CSR
      return %a : $CSR
    })",
                 {matrix}) == "2x3xf32=[1 0 2][0 3 0]");
}

TEST_CASE("one file may be read as several types") {
  std::string text = R"(
    !wide = tensor<?x?xf64$csr>
    func.func @main(%file: !llvm.ptr) -> ($Blocks, $CSC, $CSC, !wide, index) {
      %a = sparse_tensor.new %file : !llvm.ptr to $Blocks
      %b = sparse_tensor.new %file : !llvm.ptr to $CSC
      %c = sparse_tensor.new %file : !llvm.ptr to $CSC
      %d = sparse_tensor.new %file : !llvm.ptr to !wide
      %n = sparse_tensor.number_of_entries %d : !wide
      return %a, %b, %c, %d, %n : $Blocks, $CSC, $CSC, !wide, index
    })";
  std::string narrow = "2x3xf32=[1 0 2][0 3 0] ";
  CHECK(resultOf(text, {"2x3xf64=1,0,2,0,3.000000001,0"}) ==
        narrow + narrow + narrow + "2x3xf64=[1 0 2][0 3.000000001 0] i64=3");
  CHECK_THAT(resultOf(text.replace(text.find("?x?"), 3, "5x?")),
             ContainsSubstring("another shape"));
}

TEST_CASE("zeros that fill a dense level do not become entries") {
  std::string from = GENERATE("$Rows", "$Blocks");
  auto [operation, count] = GENERATE(table<std::string, std::string>({
      {"%r = sparse_tensor.convert %a : !in to !out", "3"},
      {"%r = sparse_tensor.concatenate %a, %a {dimension = 0 : index} : !in, !in to !tall", "6"},
      {"%e = tensor.empty() : !out %r = linalg.copy ins(%a : !in) outs(%e : !out) -> !out", "3"},
      {"%e = tensor.empty() : !out %r = linalg.add ins(%a, %a : !in, !in) outs(%e : !out) -> !out",
       "3"},
      // To a semiring operation, they are present.
      {R"(%e = tensor.empty() : !out
          %r = linalg.generic $each ins(%a : !in) outs(%e : !out) {
          ^bb0(%x: f32, %o: f32):
            %v = sparse_tensor.unary %x : f32 to f32 present = {
            ^bb0(%y: f32):
              %one = arith.constant 1.0 : f32
              sparse_tensor.yield %one : f32
            } absent = {}
            linalg.yield %v : f32
          } -> !out)",
       "6"},
  }));
  CAPTURE(from, operation);
  std::string result = operation.ends_with("!tall") ? "!tall" : "!out";
  CHECK(resultOf("!in = " + from +
                     " !out = $CSR !tall = tensor<4x3xf32$csr>\n"
                     "func.func @main(%a: !in) -> index {\n" +
                     operation + "\n%n = sparse_tensor.number_of_entries %r : " + result +
                     "\nreturn %n : index }",
                 {matrix}) == "i64=" + count);
}

TEST_CASE("a zero that is an entry stays one") {
  CHECK(resultOf(R"(
    func.func @main(%p: tensor<3xindex>, %c: tensor<2xindex>, %v: tensor<2xf32>) -> index {
      %a = sparse_tensor.assemble (%p, %c), %v : (tensor<3xindex>, tensor<2xindex>), tensor<2xf32> to $CSR
      %b = sparse_tensor.convert %a : $CSR to $CSC
      %n = sparse_tensor.number_of_entries %b : $CSC
      return %n : index
    })",
                 {"3xi64=0,1,2", "2xi64=0,1", "2xf32=0,5"}) == "i64=2");
}

TEST_CASE("what cannot be stored is a located error") {
  CHECK_THAT(resultOf(R"(
    !batched = tensor<2x3xf32, #sparse_tensor.encoding<{map = (i, j) -> (i : batch, j : compressed)}>>
    func.func @main(%a: !batched) -> !batched { return %a : !batched })"),
             ContainsSubstring(":3:") &&
                 ContainsSubstring("at most 16 levels, none of them batch"));
  CHECK_THAT(resultOf(R"(
    !narrow = tensor<?xf32, #sparse_tensor.encoding<{map = (i) -> (i : compressed), crdWidth = 8}>>
    func.func @main(%a: tensor<?xf32>) -> !narrow {
      %s = sparse_tensor.convert %a : tensor<?xf32> to !narrow
      return %s : !narrow
    })",
                      {"257xf32=1"}),
             ContainsSubstring(":4:") && ContainsSubstring("crdWidth"));
}
