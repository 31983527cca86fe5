#include "compiler/dialect/weight_arena.h"

#include "compiler/threads/isolation.h"
#include "compiler/threads/thread_pool.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/Alignment.h"
#include "llvm/Support/ErrorHandling.h"

#include <sys/mman.h>

namespace mlc {

constexpr size_t alignment = 64;
constexpr size_t readableTail = 4096;
constexpr size_t hugePage = size_t{2} << 20;
constexpr size_t smallestMapping = size_t{64} << 20;

struct WeightArena::Mappings {
  ~Mappings() {
    for (llvm::MutableArrayRef<char> mapping : list)
      munmap(mapping.data(), mapping.size());
  }

  std::vector<llvm::MutableArrayRef<char>> list;
};

WeightArena::WeightArena() : mappings(std::make_shared<Mappings>()) {}

WeightArena::~WeightArena() { finishFilling(); }

llvm::MutableArrayRef<char> WeightArena::allocate(size_t size) {
  size_t padded = llvm::alignTo(size, alignment);
  std::scoped_lock lock(mutex);
  if (padded + readableTail > unused.size()) {
    size_t length = std::max(smallestMapping, padded + readableTail) + hugePage;
    void *start = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    // Failing here can be recovered from, and failing in the next small allocation cannot.
    if (start != MAP_FAILED && !hasMemoryToSpare()) {
      munmap(start, length);
      start = MAP_FAILED;
    }
    if (start == MAP_FAILED)
      llvm::report_bad_alloc_error("no memory for the model's weights");
    madvise(start, length, MADV_HUGEPAGE);
    mappings->list.emplace_back(static_cast<char *>(start), length);
    unused =
        mappings->list.back().drop_front(llvm::offsetToAlignedAddr(start, llvm::Align(hugePage)));
  }
  llvm::MutableArrayRef<char> bytes = unused.take_front(size);
  unused = unused.drop_front(padded);
  return bytes;
}

bool WeightArena::holds(const void *address) {
  std::scoped_lock lock(mutex);
  return llvm::any_of(mappings->list, [&](llvm::ArrayRef<char> mapping) {
    return mapping.begin() <= address && address < mapping.end();
  });
}

void WeightArena::fillLater(std::function<void()> fill) {
  std::scoped_lock lock(mutex);
  if (!filler)
    filler = std::make_unique<ThreadPool>(/*mostHelpers=*/1);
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
