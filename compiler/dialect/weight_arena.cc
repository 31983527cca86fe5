#include "compiler/dialect/weight_arena.h"

#include "compiler/threads/isolation.h"
#include "compiler/threads/thread_pool.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/Alignment.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/Process.h"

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

// Its addresses are never given out again, so they stay distinct as keys.
struct WeightArena::Freeable {
  explicit Freeable(llvm::MutableArrayRef<char> bytes) : bytes(bytes) {}
  ~Freeable() {
    if (!isInUse)
      discardPages(bytes);
  }

  llvm::MutableArrayRef<char> bytes;
  bool isInUse = true;
};

void discardPages(llvm::ArrayRef<char> bytes) {
  llvm::Align page(llvm::sys::Process::getPageSizeEstimate());
  bytes = bytes.drop_front(std::min(llvm::offsetToAlignedAddr(bytes.data(), page), bytes.size()));
  madvise(const_cast<char *>(bytes.data()), llvm::alignDown(bytes.size(), page.value()),
          MADV_DONTNEED);
}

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

llvm::MutableArrayRef<char> WeightArena::allocateFreeable(size_t size) {
  llvm::MutableArrayRef<char> bytes = allocate(size);
  std::scoped_lock lock(mutex);
  freeables.emplace(bytes.end(), std::make_shared<Freeable>(bytes));
  return bytes;
}

std::shared_ptr<WeightArena::Freeable> WeightArena::findFreeable(const char *address) const {
  auto found = freeables.upper_bound(address);
  return found != freeables.end() && found->second->bytes.begin() <= address ? found->second
                                                                             : nullptr;
}

std::shared_ptr<void> WeightArena::hold(const char *address) {
  std::scoped_lock lock(mutex);
  return findFreeable(address);
}

void WeightArena::keepOnly(llvm::ArrayRef<const char *> addresses) {
  std::scoped_lock lock(mutex);
  for (const auto &[end, freeable] : freeables)
    freeable->isInUse = false;
  for (const char *address : addresses)
    if (std::shared_ptr<Freeable> freeable = findFreeable(address))
      freeable->isInUse = true;
  std::erase_if(freeables, [](const auto &entry) { return !entry.second->isInUse; });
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
