// Writes small programs that mix the operations which the simplify stage moves past each other.
#ifndef MLC_TESTS_SIMPLIFY_RANDOM_GRAPH_H
#define MLC_TESTS_SIMPLIFY_RANDOM_GRAPH_H

#include <cstdint>
#include <string>

namespace mlc::test {

// The same text for the same seed. Its dynamic sizes are multiples of that of its first argument.
std::string writeRandomGraph(uint64_t seed);

} // namespace mlc::test

#endif // MLC_TESTS_SIMPLIFY_RANDOM_GRAPH_H
