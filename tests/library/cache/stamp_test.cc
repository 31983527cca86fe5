#include "library/stamp.h"

#include <catch2/catch_test_macros.hpp>

#include <sys/mman.h>
#include <unistd.h>

using namespace std::chrono_literals;

namespace mlc::test {
namespace {

TEST_CASE("a stamp settles once the clock has passed it") {
  auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  auto wait = [&](std::chrono::nanoseconds offset) {
    return timeToSettle({.changed = now.time_since_epoch() + offset});
  };
  CHECK(wait(-1h) == 0ns);
  CHECK(wait(1h) > 0ns);
  // A time in whole seconds stands for all of that second.
  std::chrono::nanoseconds whole = wait(1h), exact = wait(1h + 1ns);
  CHECK(whole - exact > 900ms);
}

TEST_CASE("only a regular file on a disk has a stamp") {
  int inMemory = memfd_create("file", 0);
  CHECK(!stampOf("/proc/self/fd/" + std::to_string(inMemory)));
  close(inMemory);
  CHECK(!stampOf("/proc/self/status"));
  CHECK(!stampOf("."));
  CHECK(!stampOf("missing"));
}

} // namespace
} // namespace mlc::test
