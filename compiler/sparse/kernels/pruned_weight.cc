#include "compiler/sparse/kernels/pruned_weight.h"

#include "compiler/support/sums.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>

namespace mlc::sparse {
namespace {

constexpr int64_t floatBytes = sizeof(float);
constexpr int64_t maxVectors = 8;
constexpr int64_t maxPanelColumns = 256;
// Keeps offsets in a tile within 32 bits.
constexpr int64_t maxDepth = 1 << 22;
// The estimates are rough, and the dense kernels fuse more.
constexpr double safetyMargin = 1.25;

uint32_t bitsAt(const char *bytes, int64_t index) {
  uint32_t bits = 0;
  std::memcpy(&bits, bytes + index * floatBytes, sizeof bits);
  return bits;
}

bool isZero(uint32_t bits) { return bits << 1 == 0; }

int64_t ceilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Estimates in cycles, for a core that does two vector loads and two FMAs in each.
class CostModel {
public:
  CostModel(const PrunedProblem &problem, int64_t nonzeros, const Machine &machine)
      : problem(problem), machine(machine), nonzeros(static_cast<double>(nonzeros)),
        weights(static_cast<double>(problem.bytes.size()) / floatBytes) {}

  double dense(int64_t rows) const {
    double multiplying = static_cast<double>(rows) / (2 * machine.lanes);
    double reading = weights * floatBytes > static_cast<double>(machine.l2) ? 0.2 : 0.1;
    return weights * std::max(multiplying, reading) / problem.denseSpeedup;
  }

  double sparse(const PrunedPlan &plan, int64_t rows) const {
    int64_t tileRows = plan.vectors * machine.lanes, whole = rows / tileRows;
    double cycles = static_cast<double>(whole) * tile(plan, plan.vectors);
    for (int64_t vectors : getTileWidths(plan.vectors, problem.rows, machine.lanes))
      if (rows % tileRows != 0 && vectors * machine.lanes >= rows % tileRows)
        return cycles + tile(plan, vectors);
    return cycles;
  }

private:
  double tile(const PrunedPlan &plan, int64_t width) const {
    auto vectors = static_cast<double>(width), depth = static_cast<double>(problem.depth),
         columns = static_cast<double>(problem.columns);
    bool inL1 = plan.blockDepth * plan.vectors * machine.lanes * floatBytes <= machine.l1;
    double perTerm = std::max(inL1 ? 0.55 * (vectors + 1) : 1.1 * vectors, 3.2);
    double cells = columns * static_cast<double>(ceilDiv(problem.depth, plan.blockDepth));
    double segments = cells * -std::expm1(-nonzeros / cells);
    double refills = inL1 ? depth * columns / static_cast<double>(plan.panelColumns) : 0;
    double transposing = depth * (problem.isInputContiguous ? 5 : 2 * machine.lanes) +
                         columns * (problem.isOutputContiguous ? 7 : 3 * machine.lanes);
    return nonzeros * perTerm + segments * (12 + 2 * vectors) + (refills + transposing) * vectors;
  }

  const PrunedProblem &problem;
  const Machine &machine;
  double nonzeros;
  double weights;
};

struct Nonzero {
  uint32_t depth;
  uint32_t column;
  uint32_t bits;
};

int64_t countNonzeros(llvm::ArrayRef<char> bytes) {
  int64_t count = 0;
  for (int64_t i = 0, end = std::ssize(bytes) / floatBytes; i < end; ++i)
    count += isZero(bitsAt(bytes.data(), i)) ? 0 : 1;
  return count;
}

std::vector<Nonzero> findNonzeros(const PrunedProblem &problem, int64_t count) {
  // Every element is written and only a nonzero is kept, since a branch could not be predicted.
  std::vector<Nonzero> found(count + 1);
  Nonzero *next = found.data();
  WeightAxis inner = problem.axes.back();
  auto depthStep = static_cast<uint32_t>(inner.isDepth ? inner.step : 0);
  auto columnStep = static_cast<uint32_t>(inner.isDepth ? 0 : inner.step);
  for (int64_t run = 0; run < std::ssize(problem.bytes) / floatBytes / inner.size; ++run) {
    uint32_t depth = 0, column = 0;
    int64_t rest = run;
    for (WeightAxis axis : llvm::drop_begin(llvm::reverse(problem.axes))) {
      (axis.isDepth ? depth : column) += rest % axis.size * axis.step;
      rest /= axis.size;
    }
    const char *elements = problem.bytes.data() + run * inner.size * floatBytes;
    for (int64_t i = 0; i < inner.size; ++i, depth += depthStep, column += columnStep) {
      uint32_t bits = bitsAt(elements, i);
      *next = {depth, column, bits};
      next += isZero(bits) ? 0 : 1;
    }
  }
  found.pop_back();
  return found;
}

template <typename T>
void put(std::vector<char> &bytes, int64_t at, const T &value) {
  std::memcpy(&bytes[at], &value, sizeof value);
}

std::vector<char> layOut(const PrunedProblem &problem, const PrunedPlan &plan,
                         llvm::ArrayRef<Nonzero> nonzeros, int64_t rowBytes) {
  int64_t blocks = ceilDiv(problem.depth, plan.blockDepth);
  int64_t panels = ceilDiv(problem.columns, plan.panelColumns);
  auto blockDepth = static_cast<uint32_t>(plan.blockDepth);
  auto cellOf = [&](const Nonzero &nonzero) {
    return nonzero.depth / blockDepth * problem.columns + nonzero.column;
  };
  // First the number of each cell's terms, and then where its next one goes.
  std::vector<int64_t> cells(blocks * problem.columns);
  for (const Nonzero &nonzero : nonzeros)
    ++cells[cellOf(nonzero)];
  int64_t segments = std::ssize(cells) - llvm::count(cells, 0);
  std::array<int64_t, 2> extent{};
  int64_t end = panels * static_cast<int64_t>(sizeof extent);
  std::vector<char> bytes(end + segments * sizeof(Segment) + nonzeros.size() * sizeof(Term));

  std::vector<int64_t> order;

  for (int64_t panel = 0; panel < panels; ++panel) {
    int64_t first = panel * plan.panelColumns;
    extent = {end, 0};
    for (int64_t block = 0; block < blocks; ++block) {
      // Segments of equal length follow each other, so that the end of each is predicted.
      int64_t *terms = &cells[block * problem.columns + first];
      order.clear();
      for (int64_t column = 0; column < std::min(plan.panelColumns, problem.columns - first);
           ++column)
        if (terms[column] != 0)
          order.push_back(terms[column] * maxPanelColumns + column);
      llvm::sort(order);
      extent[1] += std::ssize(order);
      for (int64_t key : order) {
        Segment segment{static_cast<uint32_t>(block * plan.blockDepth * rowBytes),
                        static_cast<uint16_t>(key % maxPanelColumns),
                        static_cast<uint16_t>(key / maxPanelColumns)};
        put(bytes, end, segment);
        terms[segment.column] = end += sizeof segment;
        end += static_cast<int64_t>(segment.terms * sizeof(Term));
      }
    }
    put(bytes, panel * static_cast<int64_t>(sizeof extent), extent);
  }
  for (const Nonzero &nonzero : nonzeros) {
    int64_t &at = cells[cellOf(nonzero)];
    put(bytes, at,
        Term{static_cast<uint16_t>(nonzero.depth % blockDepth * rowBytes / termUnit),
             std::bit_cast<float>(nonzero.bits)});
    at += sizeof(Term);
  }
  return bytes;
}

} // namespace

std::vector<int64_t> getTileWidths(int64_t vectors, std::optional<int64_t> rows, int lanes) {
  std::vector<int64_t> widths = {1, ceilDiv(vectors, 2), vectors};
  if (rows)
    widths = {ceilDiv((*rows - 1) % (vectors * lanes) + 1, lanes), vectors};
  widths.erase(llvm::unique(widths), widths.end());
  return widths;
}

bool mayBePruned(llvm::ArrayRef<char> bytes) {
  constexpr int samples = 64;
  // Multiples of the golden ratio spread evenly, and fall in step with no pattern of zeros.
  constexpr double spacing = 0.6180339887498949;
  int64_t elements = std::ssize(bytes) / floatBytes;
  int zeros = 0;
  for (int i = 0; i < samples && elements > 0; ++i) {
    double place = std::fmod(i * spacing, 1.0) * static_cast<double>(elements);
    zeros += isZero(bitsAt(bytes.data(), static_cast<int64_t>(place))) ? 1 : 0;
  }
  return zeros > samples / 3;
}

std::optional<PrunedPlan> planPruned(const PrunedProblem &problem, int64_t nonzeros,
                                     const Machine &machine) {
  if (problem.depth > maxDepth || problem.columns > maxDepth || problem.rows == 0 ||
      2 * nonzeros * floatBytes > std::ssize(problem.bytes))
    return std::nullopt;
  CostModel cost(problem, nonzeros, machine);
  // An even number of even panels, so that two threads can share one tile.
  int64_t panels = 2 * ceilDiv(problem.columns, 2 * maxPanelColumns);
  int64_t panelColumns = ceilDiv(problem.columns, panels * machine.lanes) * machine.lanes;
  int64_t typicalRows = problem.rows.value_or(nominalSize);

  std::optional<PrunedPlan> best;
  for (int64_t vectors = std::min(maxVectors, ceilDiv(typicalRows, machine.lanes)); vectors > 0;
       --vectors) {
    for (int64_t cache : {machine.l1 * 3 / 4, std::min(machine.l2 / 2, termUnit << 16)}) {
      int64_t blocks = ceilDiv(problem.depth, cache / (vectors * machine.lanes * floatBytes));
      PrunedPlan plan{vectors, ceilDiv(problem.depth, blocks), panelColumns};
      if (!best || cost.sparse(plan, typicalRows) < cost.sparse(*best, typicalRows))
        best = plan;
    }
  }
  auto wins = [&](int64_t rows) {
    return cost.sparse(*best, rows) * safetyMargin <= cost.dense(rows);
  };
  if (!best || !wins(typicalRows))
    return std::nullopt;
  for (int64_t rows = 1; !problem.rows && rows <= 4 * typicalRows; ++rows)
    if (!wins(rows))
      best->leastRows = rows + 1;
  return best->leastRows > 4 * typicalRows - machine.lanes ? std::nullopt : best;
}

std::optional<PrunedWeight> packPruned(const PrunedProblem &problem, const Machine &machine) {
  int64_t nonzeros = countNonzeros(problem.bytes);
  std::optional<PrunedPlan> plan = planPruned(problem, nonzeros, machine);
  if (!plan)
    return std::nullopt;
  std::vector<Nonzero> found = findNonzeros(problem, nonzeros);
  // A column is summed in one accumulator, so a long one is left to the dense kernels.
  std::vector<int64_t> terms(problem.columns);
  for (const Nonzero &nonzero : found)
    if (++terms[nonzero.column] > longestPlainProduct)
      return std::nullopt;
  return PrunedWeight{*plan, nonzeros,
                      layOut(problem, *plan, found, plan->vectors * machine.lanes * floatBytes)};
}

} // namespace mlc::sparse
