#include "tests/runtime/fake_model.h"

#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <mutex>
#include <numeric>

namespace mlc::test {
namespace {

using Counts = std::vector<int64_t>;

// Dispatches a kernel for each of `maxPieces` in one call. Kernel i fails with i + 1 if it is among
// `failing`.
class Kernels {
public:
  explicit Kernels(Counts maxPieces, Counts failing = {})
      : maxPieces(std::move(maxPieces)), failing(std::move(failing)) {}

  Session start(int32_t threads) {
    return FakeModel{[this](MlcContext *context, const MlcBuffer *) {
             error = dispatchAll(context);
             return 0;
           }}
        .start(threads);
  }

  // How many pieces each had, after requiring that every one ran once.
  Counts countPieces() {
    for (size_t i = 0; i < ran.size(); ++i) {
      Counts all(counts[i]);
      std::iota(all.begin(), all.end(), 0);
      std::ranges::sort(ran[i]);
      REQUIRE(ran[i] == all);
    }
    return counts;
  }

  MlcErrorSite error = 0;

private:
  MlcErrorSite dispatchAll(MlcContext *context) {
    ran.assign(maxPieces.size(), {});
    counts.assign(maxPieces.size(), 0);
    std::vector<Piece> bodies(maxPieces.size());
    std::vector<MlcLaunch> launches;
    for (int i = 0; i < std::ssize(bodies); ++i) {
      int64_t scratchBytes = int64_t{5000} * i;
      bodies[i] = [=, this](int64_t piece, int64_t pieces, void *scratch) {
        std::fill_n(static_cast<char *>(scratch), scratchBytes, 0);
        std::scoped_lock lock(mutex);
        ran[i].push_back(piece);
        counts[i] = pieces;
        return std::ranges::count(failing, i) ? i + 1 : 0;
      };
      launches.push_back(launchOf(maxPieces[i], scratchBytes, bodies[i]));
    }
    return mlcRtDispatchAll(context, launches.data(), std::ssize(launches));
  }

  Counts maxPieces, failing, counts;
  std::vector<Counts> ran;
  std::mutex mutex;
};

Counts piecesOn(int32_t threads, Counts maxPieces) {
  Kernels kernels(std::move(maxPieces));
  require(call(kernels.start(threads)));
  return kernels.countPieces();
}

TEST_CASE("short independent kernels share the threads by their work") {
  CHECK(piecesOn(64, {80, 24, 24}) == Counts{40, 12, 12});
  CHECK(piecesOn(64, {6, 1, 3}) == Counts{6, 1, 3});
  // One that is too short for a thread of its own still runs.
  CHECK(piecesOn(4, {1, 29, 1}) == Counts{1, 3, 1});
  CHECK(piecesOn(1, {3, 2, 2}) == Counts{1, 1, 1});
}

TEST_CASE("long ones, and those of a profile, have all the threads in turn") {
  CHECK(piecesOn(4, {20, 20}) == Counts{4, 4});

  Kernels kernels({80, 24, 24});
  Session session = kernels.start(64);
  mlcSessionSetProfiling(session.get(), true);
  require(call(session));
  CHECK(kernels.countPieces() == Counts{64, 24, 24});
  CHECK(mlcSessionProfile(session.get(), 0)->calls == 3);
}

TEST_CASE("the earliest kernel's error is the one that is returned") {
  Kernels kernels({9, 2, 9}, {1, 2});
  require(call(kernels.start(GENERATE(1, 3, 64))));
  CHECK(kernels.error == 2);
}

} // namespace
} // namespace mlc::test
