// Runs the programs in cases/ on the plain path and on the tuned one. A file holds many, each from
// one `// CASE:` line to the next, with these lines in it:
//   // STATE: result=input             an option
//   // CALL: inputs -> results         the next call of one session; `@1` first picks a function
//   // FAILS: inputs -> words          a call that must fail
//   // COPIED: bytes                   the most that the calls so far may have copied
//   // REFUSED: words                  compilation must fail
#include "tests/support/model.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

using Catch::Matchers::ContainsSubstring;
using llvm::StringRef;

namespace mlc::test {
namespace {

Tensors parseTensors(StringRef literals) {
  llvm::SmallVector<StringRef> words;
  llvm::SplitString(literals, words);
  Tensors values;
  for (StringRef word : words)
    values.push_back(tensor(word));
  return values;
}

void runCall(Model &model, StringRef line, bool fails) {
  int32_t function = 0;
  if (line.consume_front("@"))
    REQUIRE(!line.consumeInteger(10, function));
  auto [inputs, outcome] = line.split("->");
  if (fails)
    REQUIRE_THAT(model.failureOf(parseTensors(inputs), function),
                 ContainsSubstring(outcome.trim().str()));
  else
    requireClose(model.call(parseTensors(inputs), function), parseTensors(outcome),
                 {.relative = 1e-5, .ofLargest = 0});
}

void runCase(StringRef text, CompileOptions options) {
  for (StringRef line : llvm::split(text, '\n')) {
    if (line.consume_front("// STATE: "))
      options.states.push_back({line.split('=').first.str(), line.split('=').second.str()});
    if (line.consume_front("// REFUSED: ")) {
      REQUIRE_THAT(compileErrorOf(text, options), ContainsSubstring(line.str()));
      return;
    }
  }
  Model model(text, options);
  // A guarded session copies every input and result.
  bool guarded = !options.planArena;
  if (guarded)
    REQUIRE(mlcSessionGuard(model.session()) == MLC_OK);
  int calls = 0;
  for (StringRef line : llvm::split(text, '\n')) {
    INFO(line.str());
    bool fails = line.consume_front("// FAILS: ");
    if (fails || line.consume_front("// CALL: ")) {
      runCall(model, line, fails);
      ++calls;
    } else if (line.consume_front("// COPIED: ") && !guarded) {
      REQUIRE(model.stat(MLC_STAT_COPIED_BYTES) <= std::stoll(line.str()));
    }
  }
  REQUIRE(calls > 0);
}

void runCases(const std::string &name) {
  auto file = llvm::MemoryBuffer::getFile("tests/compiler/cases/" + name + ".mlir");
  REQUIRE(file);
  for (StringRef entry : llvm::drop_begin(llvm::split((*file)->getBuffer(), "// CASE: "))) {
    auto [title, text] = entry.split('\n');
    DYNAMIC_SECTION(title.str() << ", plain") {
      runCase(text, {.optimize = false, .planArena = false});
    }
    DYNAMIC_SECTION(title.str() << ", tuned") { runCase(text, {}); }
  }
}

TEST_CASE("globals") { runCases("globals"); }
TEST_CASE("buffers") { runCases("buffers"); }
TEST_CASE("operations") { runCases("operations"); }
TEST_CASE("errors") { runCases("errors"); }
TEST_CASE("constants") { runCases("constants"); }

} // namespace
} // namespace mlc::test
