#include "runtime/topology.h"
#include "tests/runtime/api.h"

#include <algorithm>
#include <set>

namespace mlc::test {
namespace {

// Two nodes of two caches of four cores. CPU i and CPU i + 16 are one core, as Linux numbers AMD's.
class Server {
public:
  explicit Server(const std::vector<int> &allowed) {
    std::filesystem::path root = makeFolder();
    for (int cpu = 0; cpu < 32; ++cpu) {
      std::filesystem::path folder = root / ("cpu" + std::to_string(cpu));
      int core = cpu % 16, cache = core / 4 * 4;
      auto range = [](int first) {
        return std::to_string(first) + "-" + std::to_string(first + 3);
      };
      writeFile(folder / "topology/thread_siblings_list",
                std::to_string(core) + "," + std::to_string(core + 16) + "\n");
      writeFile(folder / "cache/index3/shared_cpu_list",
                range(cache) + "," + range(cache + 16) + "\n");
      writeFile(folder / ("node" + std::to_string(core / 8)) / "cpulist", "");
    }
    MlcCpus cpus{};
    for (int cpu : allowed)
      CPU_SET_S(cpu, sizeof cpus, cpus.sets);
    topology = mlcReadTopology(root.c_str(), &cpus);
  }
  Server(const Server &) = delete;
  Server &operator=(const Server &) = delete;
  ~Server() { mlcFreeTopology(&topology); }

  std::vector<int> seats(int leaderCpu, int node, int threads) const {
    std::vector<int> cpus(threads);
    for (int thread = 0; thread < threads; ++thread)
      cpus[thread] = mlcSeatOf(&topology, leaderCpu, node, thread)->cpu;
    return cpus;
  }

  MlcTopology topology;
};

std::vector<int> allCpus() {
  std::vector<int> cpus(32);
  std::ranges::generate(cpus, [next = 0]() mutable { return next++; });
  return cpus;
}

TEST_CASE("a core counts once, however many of its CPUs are allowed") {
  CHECK(Server(allCpus()).topology.coreCount == 16);
  CHECK(Server({1, 17}).topology.coreCount == 1);
  CHECK(Server({1, 18, 19}).topology.coreCount == 3);
  // These are not described.
  CHECK(Server({40, 41}).topology.coreCount == 2);
}

TEST_CASE("threads fill their leader's cache, then its node, then the others") {
  Server server(allCpus());
  CHECK(server.seats(22, 0, 10) == std::vector{6, 7, 4, 5, 0, 1, 2, 3, 8, 9});
  CHECK(server.seats(13, -1, 5) == std::vector{13, 14, 15, 12, 8});
  CHECK(server.seats(0, 0, 18)[17] == 1);
}

TEST_CASE("threads go to their weights' node, as far as they are allowed") {
  CHECK(Server(allCpus()).seats(2, 1, 9) == std::vector{2, 10, 11, 8, 9, 12, 13, 14, 15});
  std::vector<int> all = Server(allCpus()).seats(2, 1, 16);
  CHECK(std::set(all.begin(), all.end()).size() == 16);
  CHECK(Server({2, 3, 20}).seats(3, 1, 3) == std::vector{3, 2, 20});
}

} // namespace
} // namespace mlc::test
