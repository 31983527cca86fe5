// What the tests of file formats and of text share.
#ifndef MLC_TESTS_IO_SUPPORT_H
#define MLC_TESTS_IO_SUPPORT_H

#include "io/files.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <cstdlib>
#include <fstream>
#include <random>

namespace mlc::testing {

using Catch::Matchers::ContainsSubstring;

template <typename T>
T valueOf(llvm::Expected<T> result) {
  if (!result)
    FAIL(llvm::toString(result.takeError()));
  return std::move(*result);
}

// Empty if there is none.
template <typename T>
std::string errorOf(llvm::Expected<T> result) {
  return llvm::toString(result.takeError());
}

inline std::string contentsOf(const std::string &path) {
  return valueOf(io::readFile(path))->getBuffer().str();
}

inline std::string scratchPath(const std::string &name) {
  return std::string(std::getenv("TEST_TMPDIR")) + "/" + name;
}

inline std::string scratchFile(const std::string &name, const std::string &bytes) {
  std::ofstream(scratchPath(name), std::ios::binary) << bytes;
  return scratchPath(name);
}

// MLC_FUZZ_ROUNDS asks for a longer run.
inline int fuzzRounds() {
  const char *rounds = std::getenv("MLC_FUZZ_ROUNDS");
  return rounds ? std::stoi(rounds) : 300;
}

// Makes one to three changes of the kinds that break parsers.
inline std::string mutate(std::string bytes, unsigned seed) {
  static const std::string words[] = {
      "-1", "0",  "9223372036854775807", "4294967296", "1e999", "null", "[",
      "{",  "\"", "\xFF\xFF\xFF\x7F",    ","};
  std::mt19937 random(seed);
  for (unsigned change = 0; change <= seed % 3 && !bytes.empty(); ++change) {
    size_t at = random() % bytes.size();
    const std::string &word = words[random() % std::size(words)];
    switch (random() % 6) {
    case 0:
      bytes[at] = static_cast<char>(random());
      break;
    case 1:
      bytes.resize(at);
      break;
    case 2:
      bytes.erase(at, 1 + random() % 8);
      break;
    case 3:
      bytes.replace(at, word.size(), word);
      break;
    case 4:
      bytes.insert(at, bytes.substr(random() % bytes.size(), 1 + random() % 16));
      break;
    default:
      if (at = bytes.find_first_of("0123456789", at); at != std::string::npos)
        bytes.replace(at, 1, word);
    }
  }
  return bytes;
}

} // namespace mlc::testing

#endif // MLC_TESTS_IO_SUPPORT_H
