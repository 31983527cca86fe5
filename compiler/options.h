// What a caller can ask of a compilation.
#ifndef MLC_COMPILER_OPTIONS_H
#define MLC_COMPILER_OPTIONS_H

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace mlc {

enum class Precision : uint8_t { F32, BF16, Int8, Int4 };

// A result that becomes an input of the next call. `*` matches the same text in both names.
struct StatePair {
  std::string output;
  std::string input;
};

// Keeps only `size` positions of a result along `axis`. A negative `start` counts from the end.
struct ResultSlice {
  std::string output;
  int64_t axis = 0;
  int64_t start = 0;
  int64_t size = 1;
};

struct CompileOptions {
  // False lowers everything to plain serial loops: the oracle for the tuned path.
  bool optimize = true;
  // A name that Target::get takes; empty for the host.
  std::string targetCpu;
  // Machine::cores.
  int targetCores = 2;
  Precision precision = Precision::F32;
  // Leaves out the rewrites whose error can exceed that of a plain sum, such as Winograd's.
  bool strictMath = false;
  // Sizes that inputs are pinned to, by input name; -1 leaves one as it is.
  std::map<std::string, std::vector<int64_t>> shapes;
  std::vector<StatePair> states;
  std::vector<ResultSlice> slices;
  // False allocates every temporary by itself, so that a guarded session can fence each one.
  bool planArena = true;
};

} // namespace mlc

#endif // MLC_COMPILER_OPTIONS_H
