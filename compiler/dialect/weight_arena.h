#ifndef MLC_COMPILER_DIALECT_WEIGHT_ARENA_H
#define MLC_COMPILER_DIALECT_WEIGHT_ARENA_H

#include "llvm/ADT/ArrayRef.h"

#include <functional>
#include <map>
#include <memory>
#include <mutex>

namespace llvm {
class ThreadPoolInterface;
} // namespace llvm

namespace mlc {

// Gives the whole pages of `bytes` back. They then read as their file, or else as zeros.
void discardPages(llvm::ArrayRef<char> bytes);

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

  // As `allocate`, for bytes that only constants in the IR refer to. Once keepOnly has found none
  // that does, they are freed when the last hold on them ends.
  llvm::MutableArrayRef<char> allocateFreeable(size_t size);
  std::shared_ptr<void> hold(const char *address);
  void keepOnly(llvm::ArrayRef<const char *> addresses);

  // Runs `fill` on another thread, after those that were given before it. One at a time keeps the
  // sources of only one weight in memory.
  void fillLater(std::function<void()> fill);
  // Waits for all of them.
  void finishFilling();

private:
  struct Mappings;
  struct Freeable;

  std::shared_ptr<Freeable> findFreeable(const char *address) const;

  std::mutex mutex;
  std::unique_ptr<llvm::ThreadPoolInterface> filler;
  std::shared_ptr<Mappings> mappings;
  llvm::MutableArrayRef<char> unused;
  // By the address of their end.
  std::map<const char *, std::shared_ptr<Freeable>> freeables;
};

} // namespace mlc

#endif // MLC_COMPILER_DIALECT_WEIGHT_ARENA_H
