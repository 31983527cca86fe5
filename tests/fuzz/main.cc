// Compares the tuned path with -O0 on random programs, and shrinks those that differ.
//
// usage: fuzz FIRST_SEED COUNT [FOLDER [SHRINK_ATTEMPTS]]
//
// A failing program is printed, or saved in FOLDER with its inputs and the command that runs it.
#include "cli/io/compare.h"
#include "cli/io/output_file.h"
#include "cli/io/values.h"
#include "io/files.h"
#include "tests/fuzz/generator.h"
#include "tests/fuzz/runner.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

#include <cstring>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace mlc;
using namespace mlc::fuzz;

namespace {

constexpr int cpuSecondsPerCase = 60;
constexpr size_t reportBytes = 2048;

// What a child process leaves for its parent, even if it crashes.
struct Report {
  enum Phase : uint8_t { Plain, Tuned, Comparing } phase;
  std::array<char, reportBytes> message;
};

struct Fault {
  Report::Phase phase;
  int signal;
  std::string message;
};

Setup setupFor(uint32_t seed, const Case &test) {
  std::vector<std::string> cpus = getRunnableCpus();
  // Half of the programs run on the host, and the rest on each target in turn.
  return {.precision = test.needsStrictMath ? MLC_PRECISION_F32
                       : seed % 11 == 3     ? MLC_PRECISION_BF16
                       : seed % 11 == 6     ? MLC_PRECISION_INT4
                       : seed % 11 == 8     ? MLC_PRECISION_INT8
                                            : MLC_PRECISION_F32,
          .strictMath = test.needsStrictMath,
          .threads = std::array{2, 1, 3, 2, 7}[seed % 5],
          .cpu = seed % 2 == 0 ? "" : cpus[1 + seed / 2 % (cpus.size() - 1)],
          .cores = seed % 13 < 3 ? 64 : 2,
          .guarded = seed % 7 != 0,
          .separateTemporaries = seed % 3 == 0,
          .calls = 2};
}

std::string findDifference(const Case &test, const Setup &setup, Report::Phase &phase) {
  // The oracle does without the arena's plan, so that a fault in it cannot be on both sides.
  llvm::Expected<Outcome> expected =
      run(test.model, test.inputs,
          {.optimize = false, .threads = 1, .separateTemporaries = true, .calls = setup.calls});
  if (!expected)
    return llvm::toString(expected.takeError());
  phase = Report::Tuned;
  llvm::Expected<Outcome> actual = run(test.model, test.inputs, setup);
  if (!actual)
    return llvm::toString(actual.takeError());
  phase = Report::Comparing;
  // A share of the largest element would hide what happens to the others.
  io::Tolerance tolerance{.absolute = 3e-5, .relative = 3e-5, .ofLargest = 0};
  // Narrow numbers can be checked only for gross errors.
  if (double share = setup.precision == MLC_PRECISION_INT4 ? 0.3 : 0.1;
      setup.precision != MLC_PRECISION_F32)
    tolerance = {.absolute = share, .relative = 0, .ofLargest = share};
  for (size_t i = 0; i < expected->results.size(); ++i)
    if (auto difference = io::findDifference(actual->results[i], expected->results[i], tolerance))
      return "result " + std::to_string(i) + " of both calls: " + *difference + "; kernels " +
             actual->kernels;
  return "";
}

// Runs in a process of its own, so that a crash is one more fault to shrink.
std::optional<Fault> check(const Case &test, const Setup &setup) {
  static auto *report = static_cast<Report *>(
      mmap(nullptr, sizeof(Report), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  *report = {};
  pid_t child = fork();
  if (child == 0) {
    rlimit limit{cpuSecondsPerCase, cpuSecondsPerCase};
    setrlimit(RLIMIT_CPU, &limit);
    std::string difference = findDifference(test, setup, report->phase);
    difference.copy(report->message.data(), reportBytes - 1);
    _exit(difference.empty() ? 0 : 1);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0)
    return Fault{Report::Plain, 0, std::strerror(errno)};
  if (WIFSIGNALED(status))
    return Fault{report->phase, WTERMSIG(status), strsignal(WTERMSIG(status))};
  if (WEXITSTATUS(status) != 0)
    return Fault{report->phase, 0, report->message.data()};
  return std::nullopt;
}

// Drops steps, and then lowers choices, for as long as the same kind of fault remains.
void shrink(Recipe &recipe, const Setup &setup, Fault &fault, int attempts) {
  auto accept = [&](Recipe smaller) {
    if (attempts-- <= 0)
      return false;
    std::optional<Fault> found = check(generate(smaller), setup);
    if (!found || found->phase != fault.phase || found->signal != fault.signal)
      return false;
    recipe = smaller;
    fault = *found;
    return true;
  };
  for (size_t step = recipe.size(); step-- > 0 && recipe.size() > 1;) {
    Recipe smaller = recipe;
    smaller.erase(smaller.begin() + static_cast<ptrdiff_t>(step));
    accept(smaller);
  }
  for (size_t step = recipe.size(); step-- > 0;) {
    for (size_t i = recipe[step].size(); i-- > 1;) {
      for (bool halve : {false, true}) {
        Recipe smaller = recipe;
        if (i >= smaller[step].size() || smaller[step][i] <= (halve ? 3 : 0))
          continue;
        smaller[step][i] = halve ? smaller[step][i] / 2 : 0;
        accept(smaller);
      }
    }
  }
}

llvm::Error save(const Case &test, const Setup &setup, const std::string &folder) {
  if (std::error_code error = llvm::sys::fs::create_directories(folder))
    return llvm::createFileError(folder, error);
  std::string command = "mlc run model.mlir --verify --threads=" + std::to_string(setup.threads);
  command +=
      std::string(" --precision=") + std::array{"f32", "bf16", "int8", "int4"}[setup.precision];
  if (setup.strictMath)
    command += " --strict-math";
  command += " --target-cores=" + std::to_string(setup.cores);
  if (!setup.cpu.empty())
    command += " --target-cpu=" + setup.cpu;
  for (auto [number, input] : llvm::enumerate(test.inputs)) {
    std::string name = std::to_string(number) + ".npy";
    command += " --input=@" + name;
    if (llvm::Error error = io::writeTensor(folder + "/" + name, input))
      return error;
  }
  return io::writeFile(folder + "/model.mlir", [&](llvm::raw_ostream &out) {
    out << "// " << command << '\n' << test.model;
    return llvm::Error::success();
  });
}

} // namespace

int main(int argc, char **argv) {
  uint32_t first = 0, count = 0;
  int attempts = 100;
  if (argc < 3 || argc > 5 || !llvm::to_integer(argv[1], first) ||
      !llvm::to_integer(argv[2], count) || (argc == 5 && !llvm::to_integer(argv[4], attempts))) {
    llvm::errs() << "usage: fuzz FIRST_SEED COUNT [FOLDER [SHRINK_ATTEMPTS]]\n";
    return 2;
  }
  int faults = 0;
  for (uint32_t seed = first; seed - first < count; ++seed) {
    Recipe recipe = makeRecipe(seed);
    Case test = generate(recipe);
    Setup setup = setupFor(seed, test);
    std::optional<Fault> fault = check(test, setup);
    if (!fault)
      continue;
    ++faults;
    shrink(recipe, setup, *fault, attempts);
    llvm::errs() << "seed " << seed << ", "
                 << std::array{"-O0 fails", "tuned fails", "tuned differs"}[fault->phase] << ": "
                 << fault->message << '\n';
    if (argc == 3)
      llvm::errs() << generate(recipe).model;
    else
      llvm::logAllUnhandledErrors(
          save(generate(recipe), setup, std::string(argv[3]) + "/" + std::to_string(seed)),
          llvm::errs());
  }
  llvm::errs() << count - faults << " programs agree, " << faults << " do not\n";
  return faults == 0 ? 0 : 1;
}
