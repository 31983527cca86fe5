// Watches the C library's allocator, for the whole process.
#ifndef MLC_TESTS_LIBRARY_ALLOCATOR_H
#define MLC_TESTS_LIBRARY_ALLOCATOR_H

#include <cstdint>

namespace mlc::test {

// Both count blocks, and mappings with them.
int64_t allocationsSoFar();
int64_t outstandingAllocations();

} // namespace mlc::test

#endif // MLC_TESTS_LIBRARY_ALLOCATOR_H
