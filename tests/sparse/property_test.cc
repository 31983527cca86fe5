// A program gives the same numbers whatever the encodings of its tensors, so the oracle is the same
// text with none.
#include "tests/sparse/support.h"

#include <catch2/generators/catch_generators_range.hpp>

#include <algorithm>

using namespace mlc;
using namespace mlc::testing;

namespace {

std::string randomEncoding(std::mt19937 &random, const std::vector<int64_t> &shape) {
  std::vector<std::string> levels, inner;
  std::string dims;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    std::string name = "d" + std::to_string(dim);
    dims += (dim == 0 ? "" : ", ") + name;
    int64_t block = 2 + static_cast<int64_t>(random() % 2);
    bool blocked = shape[dim] > 0 && shape[dim] % block == 0 && random() % 4 == 0;
    levels.push_back(blocked ? name + " floordiv " + std::to_string(block) : name);
    if (blocked)
      inner.push_back(name + " mod " + std::to_string(block));
  }
  for (size_t i = 1; i < levels.size(); ++i)
    std::swap(levels[i], levels[random() % (i + 1)]);
  levels.insert(levels.end(), inner.begin(), inner.end());

  size_t cooStart = random() % 3 == 0 ? random() % levels.size() : levels.size();
  std::string unordered = random() % 4 == 0 ? ", nonordered" : "",
              soa = random() % 2 ? ", soa" : "";
  std::string map;
  for (size_t l = 0; l < levels.size(); ++l) {
    std::string format =
        std::array{"dense", "compressed", "compressed", "dense", "loose_compressed"}[random() % 5];
    if (l == cooStart && l + 1 < levels.size())
      format = "compressed(nonunique" + unordered + ")";
    if (l > cooStart) {
      std::string properties =
          (l + 1 < levels.size() || random() % 4 == 0 ? ", nonunique" : "") + unordered + soa;
      format = "singleton" + (properties.empty() ? "" : "(" + properties.substr(2) + ")");
    }
    map += (l == 0 ? "" : ", ") + levels[l] + " : " + format;
  }
  return encoding("(" + dims + ") -> (" + map + ")",
                  std::array{"", ", posWidth = 32, crdWidth = 32", ", posWidth = 16, crdWidth = 8",
                             ", crdWidth = 16"}[random() % 4]);
}

// Tensors %a, %b and %c are arguments, of the types $A, $B and $C. %init is zeros of the result's
// type $R. Letters are sizes: M = 2m, P = m + 3, Q = n + 1 and S = mn.
struct Operation {
  std::string name;
  std::vector<std::string> arguments;
  std::string result;
  std::string text;
  // Whether each entry of the result is one of an argument's.
  bool movesEntries = false;
};

std::string generic(const std::vector<std::string> &maps, const std::string &loops,
                    const std::string &body) {
  auto list = [](const std::string &letters) {
    std::string text;
    for (char letter : letters)
      text += (text.empty() ? "" : ", ") + std::string(1, letter);
    return text;
  };
  std::string indexing, kinds, names, types, formals;
  for (size_t i = 0; i < maps.size(); ++i) {
    indexing += (i ? ", " : "") + ("affine_map<(" + list(loops) + ") -> (" + list(maps[i]) + ")>");
    if (i + 1 == maps.size())
      break;
    names += std::string(i ? ", %" : "%") + "abc"[i];
    types += std::string(i ? ", $" : "$") + "ABC"[i];
    formals += std::string("%") + "xyz"[i] + ": $T, ";
  }
  for (char loop : loops)
    kinds += std::string(kinds.empty() ? "" : ", ") +
             (maps.back().find(loop) == std::string::npos ? "\"reduction\"" : "\"parallel\"");
  return "%r = linalg.generic {indexing_maps = [" + indexing + "], iterator_types = [" + kinds +
         "]} ins(" + names + " : " + types + ") outs(%init : $R) {\n^bb0(" + formals +
         "%o: $T):\n" + body + "\nlinalg.yield %v : $T\n} -> $R";
}

std::string named(const std::string &name) {
  return "%r = linalg." + name + " ins(%a, %b : $A, $B) outs(%init : $R) -> $R";
}

const std::string sum = "%v = arith.addf %o, %x : $T";
const std::vector<Operation> operations = {
    {"convert", {"mn"}, "mn", "%r = $convert %a : $A to $R", true},
    {"convert rank 3", {"mnk"}, "mnk", "%r = $convert %a : $A to $R", true},
    {"add", {"mn", "mn"}, "mn", named("add")},
    {"subtract vectors", {"m", "m"}, "m", named("sub")},
    {"multiply rank 3", {"mnk", "mnk"}, "mnk", named("mul")},
    {"maximum", {"mn", "mn"}, "mn", named("max")},
    {"matvec", {"mn", "n"}, "m", named("matvec")},
    {"matmul", {"mk", "kn"}, "mn", named("matmul")},
    {"accumulate",
     {"mk", "kn", "mn"},
     "mn",
     "%s = linalg.matmul ins(%a, %b : $A, $B) outs(%c : $C) -> $C\n"
     "%t = linalg.sub ins(%s, %c : $C, $C) outs(%c : $C) -> $C\n%r = $convert %t : $C to $R"},
    {"dot", {"m", "m"}, "", named("dot")},
    {"transpose",
     {"mn"},
     "nm",
     "%r = linalg.transpose ins(%a : $A) outs(%init : $R) permutation = [1, 0]",
     true},
    {"row sums", {"mn"}, "m", generic({"ij", "i"}, "ij", sum)},
    {"column sums", {"mnk"}, "nk", generic({"ijk", "jk"}, "ijk", sum)},
    {"row maxima", {"mn"}, "m", generic({"ij", "i"}, "ij", "%v = arith.maximumf %o, %x : $T")},
    {"exp", {"mn"}, "mn", generic({"ij", "ij"}, "ij", "%v = math.exp %x : $T")},
    {"add one", {"mn"}, "mn", generic({"ij", "ij"}, "ij", "%v = arith.addf %x, %one : $T")},
    {"broadcast",
     {"mn", "n"},
     "mn",
     generic({"ij", "j", "ij"}, "ij", "%v = arith.mulf %x, %y : $T")},
    {"sddmm",
     {"mn", "mk", "kn"},
     "mn",
     generic(
         {"ij", "ik", "kj", "ij"}, "ijk",
         "%p = arith.mulf %y, %z : $T %q = arith.mulf %x, %p : $T %v = arith.addf %o, %q : $T")},
    {"update",
     {"mn"},
     "mn",
     "%s = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = "
     "[\"parallel\", \"parallel\"]} outs(%a : $A) {\n^bb0(%x: $T):\n%v = arith.negf %x : $T\n"
     "linalg.yield %v : $T\n} -> $A\n%r = linalg.sub ins(%s, %a : $A, $A) outs(%init : $R) -> $R"},
    {"loop",
     {"mn"},
     "mn",
     "%r = scf.for %i = %c0 to %c3 step %c1 iter_args(%s = %init) -> $R {\n"
     "%t = linalg.add ins(%s, %a : $R, $A) outs(%init : $R) -> $R\nscf.yield %t : $R\n}"},
    {"concatenate", {"mn", "mn"}, "Mn", "%r = tensor.concat dim(0) %a, %b : ($A, $B) -> $R", true},
    {"collapse", {"mnk"}, "Sk", "%r = tensor.collapse_shape %a [[0, 1], [2]] : $A into $R", true},
    {"reshape",
     {"mn"},
     "nm",
     "%shape = tensor.from_elements %n, %m : tensor<2xindex>\n"
     "%r = tensor.reshape %a(%shape) : ($A, tensor<2xindex>) -> $R",
     true},
    {"pad",
     {"mn"},
     "PQ",
     "%r = tensor.pad %a low[1, 0] high[2, 1] {\n^bb0(%i: index, %j: index):\n"
     "tensor.yield %zero : $T\n} : $A to $R",
     true},
};

int fromEnvironment(const char *name, int otherwise) {
  const char *text = std::getenv(name);
  return text ? std::stoi(text) : otherwise;
}

// These variables ask for a longer run.
int firstSeed() { return fromEnvironment("MLC_SPARSE_FIRST_SEED", 100); }
int seedCount() { return fromEnvironment("MLC_SPARSE_SEEDS", 100); }

} // namespace

TEST_CASE("random encodings give the dense result") {
  int seed = GENERATE(Catch::Generators::range(firstSeed(), firstSeed() + seedCount()));
  std::mt19937 random(seed);
  const Operation &operation = operations[seed % operations.size()];
  auto size = [&] { return std::array<int64_t, 9>{0, 1, 2, 3, 4, 6, 7, 12, 18}[random() % 9]; };
  int64_t m = size(), n = size(), k = size();
  std::map<char, int64_t> sizes = {{'m', m},     {'n', n},     {'k', k},    {'M', 2 * m},
                                   {'P', m + 3}, {'Q', n + 1}, {'S', m * n}};
  // MLIR has no sparse type with a static size of 0.
  bool dynamic = random() % 2 == 0 || m * n * k == 0, isDouble = random() % 3 == 0;
  Names dense = {{"T", isDouble ? "f64" : "f32"}, {"convert", "tensor.cast"}};
  Names sparse = {{"T", dense["T"]}, {"convert", "sparse_tensor.convert"}};
  auto declare = [&](const std::string &name, const std::string &letters, bool encoded) {
    std::vector<int64_t> shape;
    std::string type = "tensor<";
    for (char letter : letters) {
      shape.push_back(sizes[letter]);
      type += (dynamic ? "?" : std::to_string(shape.back())) + "x";
    }
    dense[name] = type + "$T>";
    sparse[name] =
        type + "$T" + (encoded && !shape.empty() ? randomEncoding(random, shape) : "") + ">";
    return shape;
  };

  std::vector<io::Tensor> inputs;
  std::string text = "func.func @main(";
  size_t surelySparse = random() % operation.arguments.size();
  for (const std::string &letters : operation.arguments) {
    size_t i = inputs.size();
    std::vector<int64_t> shape =
        declare({"ABC"[i]}, letters, i == surelySparse || random() % 3 == 0);
    inputs.push_back(randomTensor(random, shape, std::array{0, 5, 30, 30, 70, 100}[random() % 6],
                                  isDouble ? io::f64Type : io::f32Type));
    text += std::string(i ? ", %" : "%") + "abc"[i] + ": $" + "ABC"[i];
  }
  declare("R", operation.result, random() % 2 == 0);
  text += ") -> $R {\n%zero = arith.constant 0.0 : $T\n%one = arith.constant 1.0 : $T\n";
  for (int constant : {0, 1, 3})
    text += "%c" + std::to_string(constant) + " = arith.constant " + std::to_string(constant) +
            " : index\n";
  for (auto [letter, value] : sizes)
    text += std::string("%") + letter + " = arith.constant " + std::to_string(value) + " : index\n";
  // Sizes that the compiler can see through would make types static again.
  std::string resultSizes;
  for (char letter : dynamic ? operation.result : "") {
    inputs.push_back(valueOf(io::readValue("i64=" + std::to_string(sizes[letter]))));
    text.insert(text.find(") -> $R"), std::string(", %size") + letter + ": index");
    resultSizes += std::string(resultSizes.empty() ? "%size" : ", %size") + letter;
  }
  text += "%empty = tensor.empty(" + resultSizes +
          ") : $R\n%init = linalg.fill ins(%zero : $T) outs(%empty : $R) -> $R\n" + operation.text;
  std::string counting =
      text + "\n%count = sparse_tensor.number_of_entries %r : $R\nreturn %count : index\n}\n";
  counting.replace(counting.find("-> $R"), 5, "-> index");
  text += "\nreturn %r : $R\n}\n";

  std::string model = substitute(text, sparse);
  INFO("seed " << seed << ", " << operation.name << '\n' << model);
  fuzz::Outcome expected = valueOf(fuzz::run(substitute(text, dense), inputs, {.optimize = false}));
  for (bool optimize : {false, true}) {
    CAPTURE(optimize);
    requireEqual(valueOf(fuzz::run(model, inputs, {.optimize = optimize})), expected);
  }

  // Equal numbers do not show a zero that is stored.
  llvm::StringRef lastLevel = llvm::StringRef(sparse["R"]).rsplit(" : ").second;
  if (!operation.movesEntries || lastLevel.empty() || lastLevel.starts_with("dense"))
    return;
  const io::Tensor &result = expected.results.front();
  int64_t nonzeros = 0;
  for (int64_t i = 0; i < result.elementCount(); ++i)
    nonzeros += result.number(i) != 0 ? 1 : 0;
  fuzz::Outcome count =
      valueOf(fuzz::run(substitute(counting, sparse), inputs, {.optimize = false}));
  CHECK(count.results.front().integer(0) == nonzeros);
}
