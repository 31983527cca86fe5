#include "library/cache_folder.h"

#include "llvm/ADT/StringExtras.h"

#include <catch2/catch_test_macros.hpp>

namespace mlc::test {
namespace {

using Kind = CacheFile::Kind;

CacheFile file(const std::string &path, uint64_t gibibytes, int hoursAgo, Kind kind = Kind::Entry) {
  return {path, kind, gibibytes << 30,
          std::chrono::system_clock::now() - std::chrono::hours(hoursAgo)};
}

std::string evict(const std::vector<CacheFile> &files, uint64_t gibibytes, uint64_t free = 1000) {
  auto paths = chooseEvictions(files, gibibytes << 30, free << 30);
  return paths ? llvm::join(*paths, " ") : toString(paths.takeError());
}

TEST_CASE("small entries share 8 GiB") {
  std::vector files{file("b.so", 2, 2), file("d.so", 2, 4), file("a.so", 2, 1), file("c.so", 2, 3)};
  CHECK(evict(files, 0).empty());
  CHECK(evict(files, 1) == "d.so");
}

TEST_CASE("three large entries fit, and a small one does not drive them out") {
  CHECK(evict({file("a.so", 20, 1), file("b.so", 20, 2)}, 20).empty());
  CHECK(evict({file("a.so", 20, 1), file("b.so", 20, 2)}, 1).empty());
  CHECK(evict({file("a.so", 20, 1), file("b.so", 20, 2), file("c.so", 20, 3)}, 20) == "c.so");
}

TEST_CASE("the cache takes at most half of what is free and what it holds") {
  std::vector files{file("a.so", 10, 1), file("b.so", 10, 2)};
  CHECK(evict(files, 10, /*free=*/40).empty());
  CHECK(evict(files, 10, /*free=*/20) == "b.so");
  CHECK(evict(files, 10, /*free=*/0) == "a.so b.so");
  CHECK(evict(files, 11, /*free=*/0) == "it takes 11.81 GB, and the cache may fill only half of "
                                        "the 21.47 GB that its disk has for it");
}

TEST_CASE("the cache holds 1,000 entries") {
  std::vector files(999, file("new.so", 0, 1));
  CHECK(evict(files, 0).empty());
  files.push_back(file("old.so", 0, 2));
  CHECK(evict(files, 0) == "old.so");
}

TEST_CASE("a memo goes with its entry") {
  CHECK(evict({file("a.so", 10, 1), file("a.memo", 0, 1, Kind::Memo), file("b.so", 10, 2),
               file("b.memo", 0, 2, Kind::Memo), file("orphan.memo", 0, 3, Kind::Memo)},
              10, /*free=*/20) == "b.so b.memo orphan.memo");
}

} // namespace
} // namespace mlc::test
