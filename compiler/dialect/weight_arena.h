#ifndef MLC_COMPILER_DIALECT_WEIGHT_ARENA_H
#define MLC_COMPILER_DIALECT_WEIGHT_ARENA_H

#include "llvm/ADT/ArrayRef.h"

#include <mutex>
#include <vector>

namespace mlc {

// Memory for weights, in huge pages and in the order of allocation. Any thread may call it.
class WeightArena {
public:
  WeightArena() = default;
  WeightArena(const WeightArena &) = delete;
  WeightArena &operator=(const WeightArena &) = delete;
  ~WeightArena();

  // Zeroed bytes on a 64-byte boundary. The 4 kB that follow them can be read, for prefetches.
  llvm::MutableArrayRef<char> allocate(size_t size);

private:
  std::mutex mutex;
  std::vector<llvm::MutableArrayRef<char>> mappings;
  llvm::MutableArrayRef<char> unused;
};

} // namespace mlc

#endif // MLC_COMPILER_DIALECT_WEIGHT_ARENA_H
