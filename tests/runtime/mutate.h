// Random damage to a file's bytes, for fuzzing its reader.
#ifndef MLC_TESTS_RUNTIME_MUTATE_H
#define MLC_TESTS_RUNTIME_MUTATE_H

#include <catch2/catch_get_random_seed.hpp>

#include <array>
#include <cstring>
#include <random>
#include <string>

namespace mlc::test {

class Mutator {
public:
  // Changes `original` in a few places, often in the last bytes and to numbers near a limit.
  std::string mutate(const std::string &original) {
    std::string bytes = original;
    while (bytes == original)
      for (size_t edits = 1 + below(3); edits > 0 && bytes.size() >= 8; --edits)
        edit(bytes);
    return bytes;
  }

private:
  size_t below(size_t limit) { return random() % limit; }

  void edit(std::string &bytes) {
    static constexpr auto extremes =
        std::to_array<int64_t>({0, 1, -1, -8, INT32_MAX, int64_t{1} << 32, int64_t{1} << 44,
                                int64_t{1} << 61, INT64_MAX, INT64_MIN});
    size_t words = bytes.size() / 8;
    size_t at = bytes.size() - 8 * (1 + below(below(2) ? words : std::min<size_t>(words, 8)));
    switch (below(6)) {
    case 0:
      bytes.resize(below(bytes.size()));
      break;
    case 1:
      bytes.insert(at, 1 + below(16), static_cast<char>(random()));
      break;
    case 2:
      bytes.erase(at, 1 + below(16));
      break;
    case 3:
      std::memcpy(&bytes[at], &extremes[below(extremes.size())], 8);
      break;
    default:
      at = below(bytes.size());
      bytes[at] = static_cast<char>(bytes[at] ^ (1 << below(8)));
    }
  }

  std::mt19937_64 random{Catch::getSeed()};
};

} // namespace mlc::test

#endif // MLC_TESTS_RUNTIME_MUTATE_H
