#include "tasks/generation/sampler.h"
#include "tests/tasks/support.h"

#include <cmath>

using namespace mlc::tasks;

namespace {

// The share of draws that each token gets.
std::vector<double> sharesOf(Sampler sampler, const std::vector<float> &logits) {
  constexpr int draws = 20000;
  std::vector<double> shares(logits.size());
  for (int draw = 0; draw < draws; ++draw)
    shares.at(sampler.choose(logits).value()) += 1.0 / draws;
  return shares;
}

} // namespace

TEST_CASE("sampling follows the temperature, top-k and the nucleus") {
  std::vector<float> logits = {std::log(0.1F), std::log(0.6F), -INFINITY, std::log(0.3F)};
  auto [temperature, topK, topP, expected] =
      GENERATE(table<double, int64_t, double, std::vector<double>>({
          {0, 0, 1, {0, 1, 0, 0}},
          {1, 0, 1, {0.1, 0.6, 0, 0.3}},
          {0.5, 0, 1, {1 / 46.0, 36 / 46.0, 0, 9 / 46.0}},
          {1, 2, 1, {0, 2 / 3.0, 0, 1 / 3.0}},
          {1, 2, 0.65, {0, 1, 0, 0}},
          {1, 9, 0.8, {0, 2 / 3.0, 0, 1 / 3.0}},
          {1, 0, 0.01, {0, 1, 0, 0}},
      }));
  std::vector<double> shares = sharesOf(Sampler(temperature, topK, topP, 7), logits);
  for (size_t id = 0; id < logits.size(); ++id)
    CHECK(std::abs(shares[id] - expected[id]) <= (expected[id] == 0 ? 0 : 0.01));
}

TEST_CASE("broken logits choose nothing") {
  Sampler sampler(0, 0, 1, 0);
  CHECK_FALSE(sampler.choose({1, NAN, 2}));
  CHECK_FALSE(sampler.choose({-INFINITY, -INFINITY}));
  CHECK_FALSE(sampler.choose({}));
}
