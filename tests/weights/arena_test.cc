// Weights that the compiler has made are freed once nothing reads them.
#include "compiler/dialect/weight_arena.h"

#include <catch2/catch_test_macros.hpp>

#include <algorithm>

using namespace mlc;

TEST_CASE("a constant's bytes last while the IR or a packing needs them") {
  constexpr size_t size = 100'000;
  WeightArena arena;
  auto make = [&] {
    llvm::MutableArrayRef<char> bytes = arena.allocateFreeable(size);
    std::ranges::fill(bytes, 1);
    return bytes;
  };
  auto isWhole = [](llvm::ArrayRef<char> bytes) { return std::ranges::count(bytes, 1) == size; };
  llvm::ArrayRef<char> before = make(), unused = make(), beingPacked = make(), after = make();
  std::shared_ptr<void> hold = arena.hold(beingPacked.data());

  arena.keepOnly({before.data(), &after.back()});
  CHECK(unused[size / 2] == 0);
  CHECK(isWhole(beingPacked));
  hold.reset();
  CHECK(beingPacked[size / 2] == 0);
  CHECK(isWhole(before));
  CHECK(isWhole(after));
}
