#include "tests/library/allocator.h"

#include <atomic>
#include <cstddef>

static std::atomic<int64_t> allocations, releases;

int64_t mlc::test::allocationsSoFar() { return allocations; }
int64_t mlc::test::outstandingAllocations() { return allocations - releases; }

#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)

#include <sanitizer/allocator_interface.h>

[[maybe_unused]] static const int hooks =
    __sanitizer_install_malloc_and_free_hooks([](const volatile void *, size_t) { ++allocations; },
                                              [](const volatile void *) { ++releases; });

#else

#include <sys/syscall.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-*, performance-no-int-to-ptr)
extern "C" {

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

static void *counted(void *block) {
  ++allocations;
  return block;
}

void *malloc(size_t size) { return counted(__libc_malloc(size)); }
void *calloc(size_t count, size_t size) { return counted(__libc_calloc(count, size)); }
void *aligned_alloc(size_t alignment, size_t size) {
  return counted(__libc_memalign(alignment, size));
}

int posix_memalign(void **block, size_t alignment, size_t size) {
  *block = aligned_alloc(alignment, size);
  return 0;
}

void *realloc(void *block, size_t size) {
  releases += block != nullptr;
  return counted(__libc_realloc(block, size));
}

void free(void *block) {
  releases += block != nullptr;
  __libc_free(block);
}

void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
  return counted(reinterpret_cast<void *>(
      syscall(SYS_mmap, address, size, long{protection}, long{flags}, long{file}, offset)));
}

int munmap(void *address, size_t size) {
  ++releases;
  return static_cast<int>(syscall(SYS_munmap, address, size));
}

} // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-*, performance-no-int-to-ptr)

#endif
