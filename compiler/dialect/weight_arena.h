#ifndef MLC_COMPILER_DIALECT_WEIGHT_ARENA_H
#define MLC_COMPILER_DIALECT_WEIGHT_ARENA_H

#include "llvm/ADT/ArrayRef.h"

#include <functional>
#include <memory>
#include <mutex>

namespace llvm {
class ThreadPoolInterface;
} // namespace llvm

namespace mlc {

// Memory for weights, in huge pages and in the order of allocation. Any thread may call it.
class WeightArena {
public:
  WeightArena();
  WeightArena(const WeightArena &) = delete;
  WeightArena &operator=(const WeightArena &) = delete;
  ~WeightArena();

  // Zeroed bytes on a 64-byte boundary. The 4 kB that follow them can be read, for prefetches.
  llvm::MutableArrayRef<char> allocate(size_t size);
  // Whether `allocate` gave out this address.
  bool holds(const void *address);
  // Keeps what has been allocated for longer than the arena.
  std::shared_ptr<void> share() { return mappings; }

  // Runs `fill` on another thread, after those that were given before it. One at a time keeps the
  // sources of only one weight in memory.
  void fillLater(std::function<void()> fill);
  // Waits for all of them.
  void finishFilling();

private:
  struct Mappings;

  std::mutex mutex;
  std::unique_ptr<llvm::ThreadPoolInterface> filler;
  std::shared_ptr<Mappings> mappings;
  llvm::MutableArrayRef<char> unused;
};

} // namespace mlc

#endif // MLC_COMPILER_DIALECT_WEIGHT_ARENA_H
