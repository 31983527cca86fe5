#include "frontend/builder/dim.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

namespace mlc::importer {
namespace {

using Kind = Atom::Kind;
constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();
// Repeated multiplication would otherwise grow a polynomial without bound.
constexpr size_t kMaxTerms = 1024;
constexpr size_t kMaxDegree = 64;

int64_t saturate(__int128 value) {
  return static_cast<int64_t>(std::clamp<__int128>(value, kLowest, kHighest));
}

Interval operator+(Interval a, Interval b) {
  return {a.low == kLowest || b.low == kLowest ? kLowest : saturate(__int128{a.low} + b.low),
          a.high == kHighest || b.high == kHighest ? kHighest
                                                   : saturate(__int128{a.high} + b.high)};
}

Interval operator*(Interval a, Interval b) {
  auto times = [](int64_t x, int64_t y) {
    // Doubling an absent bound keeps it absent when its sign changes.
    bool unbounded = x == kHighest || y == kHighest;
    return saturate(__int128{x} * y * (unbounded && x != kLowest && y != kLowest ? 2 : 1));
  };
  auto [low, high] = std::minmax(
      {times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  return {low, high};
}

// Arithmetic wraps, as it does at run time.
int64_t wrap(__int128 value) { return static_cast<int64_t>(value); }

Terms termsOf(Dim dim) {
  return dim.isConstant() ? Terms{{{}, dim.constant()}} : dim.polynomial()->terms;
}

DimTable &tableOf(const Shape &dims) {
  return *llvm::find_if(dims, [](Dim dim) { return !dim.isConstant(); })->polynomial()->table;
}

Dim operation(Kind kind, const Shape &operands, Interval range) {
  return tableOf(operands).get(kind, operands, range);
}

bool isOperation(Dim dim, Kind kind) { return asAtom(dim) && asAtom(dim)->kind == kind; }

// The operands of an associative operation, or the value itself.
Shape leaves(Dim dim, Kind kind) {
  return isOperation(dim, kind) ? asAtom(dim)->operands : Shape{dim};
}

Shape sorted(Shape dims) {
  llvm::sort(dims, [](Dim a, Dim b) { return a.order() < b.order(); });
  dims.erase(llvm::unique(dims), dims.end());
  return dims;
}

// Exporters write "to the end" as a huge constant, and subtracting one of those would wrap.
bool isModerate(Dim dim) {
  return llvm::all_of(termsOf(dim), [](const auto &term) { return llvm::isInt<48>(term.second); });
}

bool provablyLessEqual(Dim a, Dim b) {
  if (a == b || a.range().high <= b.range().low)
    return true;
  if (isModerate(a) && isModerate(b) && (b - a).range().low >= 0)
    return true;
  return leaves(a, Kind::Min).contains(b) || leaves(b, Kind::Max).contains(a);
}

std::optional<Dim> divideExactly(Dim a, Dim b) {
  auto [divisorAtoms, divisor] = *b.polynomial()->terms.rbegin();
  Dim quotient = 0;
  for (size_t step = 0; a != 0; ++step) {
    auto [atoms, coefficient] = *termsOf(a).rbegin();
    if (step == kMaxTerms || divisor <= 0 || coefficient % divisor != 0 ||
        !std::ranges::includes(atoms, divisorAtoms))
      return std::nullopt;
    Monomial rest;
    std::ranges::set_difference(atoms, divisorAtoms, std::back_inserter(rest));
    Dim term = b.polynomial()->table->get({{rest, coefficient / divisor}});
    quotient = quotient + term;
    a = a - term * b;
  }
  return quotient;
}

// Whether no integers make `dim` zero, as with 2n + 1.
bool neverZero(Dim dim) {
  int64_t divisor = 0;
  int64_t constant = 0;
  for (const auto &[atoms, coefficient] : termsOf(dim)) {
    if (atoms.empty())
      constant = coefficient;
    else
      divisor = std::gcd(divisor, coefficient);
  }
  return (divisor == 0 ? constant : constant % divisor) != 0;
}

} // namespace

Dim DimTable::unknown(Interval range, std::string name) {
  atoms.push_back({Kind::Value, {}, range, std::move(name), range.low == kLowest});
  return get({{{static_cast<unsigned>(atoms.size() - 1)}, 1}});
}

Dim DimTable::get(Kind kind, const Shape &operands, Interval range) {
  if (range.low == range.high)
    return range.low;
  auto [entry, isNew] =
      operations.try_emplace({kind, operands.map([](Dim dim) { return dim.order(); })});
  if (isNew) {
    bool isBounded = llvm::isInt<32>(range.low) && llvm::isInt<32>(range.high);
    atoms.push_back({kind, operands, range, "?",
                     !isBounded && llvm::any_of(operands, std::mem_fn(&Dim::isFromData))});
    entry->second = get({{{static_cast<unsigned>(atoms.size() - 1)}, 1}});
  }
  return entry->second;
}

Dim DimTable::get(Terms terms) {
  std::erase_if(terms, [](const auto &term) { return term.second == 0; });
  if (terms.empty())
    return 0;
  if (terms.rbegin()->first.empty())
    return terms.begin()->second;
  if (terms.size() > kMaxTerms || terms.rbegin()->first.size() > kMaxDegree)
    refuse("the arithmetic on sizes is too complex");
  auto [entry, isNew] = polynomials.try_emplace(terms);
  if (isNew) {
    Interval range{0, 0};
    bool isFromData = false;
    for (const auto &[factors, coefficient] : terms) {
      Interval term{coefficient, coefficient};
      for (unsigned factor : factors) {
        term = term * atoms[factor].range;
        isFromData |= atoms[factor].isFromData;
      }
      range = range + term;
    }
    entry->second = {this, static_cast<unsigned>(polynomials.size()), std::move(terms), range,
                     isFromData};
  }
  return Dim(&entry->second);
}

const Atom *asAtom(Dim dim) {
  if (dim.isConstant() || dim.polynomial()->terms.size() != 1)
    return nullptr;
  const auto &[factors, coefficient] = *dim.polynomial()->terms.begin();
  return factors.size() == 1 && coefficient == 1 ? &dim.polynomial()->table->atom(factors[0])
                                                 : nullptr;
}

Interval Dim::range() const { return symbolic ? symbolic->range : Interval{number, number}; }

bool Dim::isFromData() const { return symbolic && symbolic->isFromData; }

std::pair<unsigned, int64_t> Dim::order() const { return {symbolic ? symbolic->age : 0, number}; }

std::string Dim::str() const {
  if (!symbolic)
    return std::to_string(number);
  List<std::string> sum;
  for (const auto &[factors, coefficient] : llvm::reverse(symbolic->terms)) {
    List<std::string> term;
    if (coefficient != 1 || factors.empty())
      term.push_back(std::to_string(coefficient));
    for (unsigned factor : factors)
      term.push_back(symbolic->table->atom(factor).name);
    sum.push_back(llvm::join(term, "*"));
  }
  return llvm::join(sum, "+");
}

Dim operator+(Dim a, Dim b) {
  if (a.isConstant() && b.isConstant())
    return wrap(__int128{a.constant()} + b.constant());
  Terms sum = termsOf(a);
  for (const auto &[atoms, coefficient] : termsOf(b))
    sum[atoms] = wrap(__int128{sum[atoms]} + coefficient);
  return tableOf({a, b}).get(std::move(sum));
}

Dim operator*(Dim a, Dim b) {
  if (a.isConstant() && b.isConstant())
    return wrap(__int128{a.constant()} * b.constant());
  Terms result;
  Terms right = termsOf(b);
  for (const auto &[leftAtoms, leftCoefficient] : termsOf(a)) {
    for (const auto &[rightAtoms, rightCoefficient] : right) {
      Monomial atoms;
      std::ranges::merge(leftAtoms, rightAtoms, std::back_inserter(atoms));
      result[atoms] = wrap(result[atoms] + __int128{leftCoefficient} * rightCoefficient);
    }
  }
  return tableOf({a, b}).get(std::move(result));
}

Dim floorDiv(Dim a, Dim b) {
  if (!b.isConstant()) {
    if (std::optional<Dim> quotient = divideExactly(a, b))
      return *quotient;
    return operation(Kind::FloorDiv, {a, b},
                     {std::min<int64_t>(a.range().low, 0), std::max<int64_t>(a.range().high, 0)});
  }
  int64_t divisor = std::max<int64_t>(b.constant(), 1);
  if (a.isConstant())
    return llvm::divideFloorSigned(a.constant(), divisor);
  // Taking out what divides makes (n - 1) / 2 + 1 and (n + 1) / 2 the same expression.
  Terms whole;
  for (const auto &[atoms, coefficient] : termsOf(a))
    if (atoms.empty() || coefficient % divisor == 0)
      whole[atoms] = llvm::divideFloorSigned(coefficient, divisor);
  Dim quotient = tableOf({a}).get(whole);
  Dim rest = a - quotient * divisor;
  if (rest.isConstant())
    return quotient;
  auto bound = [&](int64_t value) {
    return value == kLowest || value == kHighest ? value : llvm::divideFloorSigned(value, divisor);
  };
  return quotient + operation(Kind::FloorDiv, {rest, divisor},
                              {bound(rest.range().low), bound(rest.range().high)});
}

Dim min(Dim a, Dim b) {
  if (provablyLessEqual(a, b))
    return a;
  if (provablyLessEqual(b, a))
    return b;
  return operation(
      Kind::Min, sorted({a, b}),
      {std::min(a.range().low, b.range().low), std::min(a.range().high, b.range().high)});
}

Dim max(Dim a, Dim b) {
  if (provablyLessEqual(a, b))
    return b;
  if (provablyLessEqual(b, a))
    return a;
  return operation(
      Kind::Max, sorted({a, b}),
      {std::max(a.range().low, b.range().low), std::max(a.range().high, b.range().high)});
}

Dim product(const Shape &shape) {
  return std::accumulate(shape.begin(), shape.end(), Dim(1), std::multiplies<>());
}

Dim lessEqual(Dim a, Dim b) {
  if (provablyLessEqual(a, b))
    return 1;
  if (a.range().low > b.range().high || (isModerate(a) && isModerate(b) && (a - b).range().low > 0))
    return 0;
  return operation(Kind::LessEqual, {a, b}, {0, 1});
}

Dim equal(Dim a, Dim b) {
  if (a == b)
    return 1;
  if (lessEqual(a, b) == 0 || lessEqual(b, a) == 0 ||
      (isModerate(a) && isModerate(b) && neverZero(a - b)))
    return 0;
  return operation(Kind::Equal, sorted({a, b}), {0, 1});
}

Dim select(Dim condition, Dim a, Dim b) {
  if (condition.isConstant())
    return condition != 0 ? a : b;
  // Where the condition says that the two are equal, either will do.
  if (a == b || condition == equal(a, b))
    return b;
  return operation(
      Kind::Select, {condition, a, b},
      {std::min(a.range().low, b.range().low), std::max(a.range().high, b.range().high)});
}

bool mayStretch(Dim a, Dim b) {
  if (equal(a, 1) == 0)
    return false;
  // min(n, c) is 1 exactly when n is, for any c above 1.
  auto unclamped = [](Dim dim) {
    Shape operands = leaves(dim, Kind::Min);
    return operands.size() == 2 && operands[0].range().low > 1 ? operands[1] : dim;
  };
  Shape own = leaves(a, Kind::Broadcast).map(unclamped);
  return !llvm::all_of(leaves(b, Kind::Broadcast),
                       [&](Dim leaf) { return own.contains(unclamped(leaf)); });
}

Dim broadcastOf(Dim a, Dim b) {
  if (a == 1 || !mayStretch(b, a))
    return b;
  if (b == 1 || !mayStretch(a, b))
    return a;
  return operation(
      Kind::Broadcast, sorted(leaves(a, Kind::Broadcast) + leaves(b, Kind::Broadcast)),
      {std::min(a.range().low, b.range().low), std::max(a.range().high, b.range().high)});
}

} // namespace mlc::importer
