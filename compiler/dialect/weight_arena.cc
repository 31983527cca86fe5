#include "compiler/dialect/weight_arena.h"

#include "llvm/Support/Alignment.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/ThreadPool.h"

#include <sys/mman.h>

namespace mlc {

constexpr size_t alignment = 64;
constexpr size_t readableTail = 4096;
constexpr size_t hugePage = size_t{2} << 20;
constexpr size_t smallestMapping = size_t{64} << 20;

WeightArena::WeightArena() = default;

WeightArena::~WeightArena() {
  finishFilling();
  for (llvm::MutableArrayRef<char> mapping : mappings)
    munmap(mapping.data(), mapping.size());
}

llvm::MutableArrayRef<char> WeightArena::allocate(size_t size) {
  size_t padded = llvm::alignTo(size, alignment);
  std::scoped_lock lock(mutex);
  if (padded + readableTail > unused.size()) {
    size_t length = std::max(smallestMapping, padded + readableTail) + hugePage;
    void *start = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
      llvm::report_bad_alloc_error("no memory for the model's weights");
    madvise(start, length, MADV_HUGEPAGE);
    mappings.emplace_back(static_cast<char *>(start), length);
    unused = mappings.back().drop_front(llvm::offsetToAlignedAddr(start, llvm::Align(hugePage)));
  }
  llvm::MutableArrayRef<char> bytes = unused.take_front(size);
  unused = unused.drop_front(padded);
  return bytes;
}

void WeightArena::fillLater(std::function<void()> fill) {
  std::scoped_lock lock(mutex);
  if (!filler)
    filler = std::make_unique<llvm::DefaultThreadPool>(llvm::hardware_concurrency(1));
  filler->async(std::move(fill));
}

void WeightArena::finishFilling() {
  std::unique_lock lock(mutex);
  std::unique_ptr<llvm::ThreadPoolInterface> finishing = std::move(filler);
  lock.unlock();
  if (finishing)
    finishing->wait();
}

} // namespace mlc
