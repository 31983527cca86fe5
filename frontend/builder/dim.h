// Symbolic integers, for sizes and the arithmetic that models do on them.
#ifndef MLC_FRONTEND_BUILDER_DIM_H
#define MLC_FRONTEND_BUILDER_DIM_H

#include "frontend/builder/list.h"
#include "mlir/IR/Value.h"

#include <concepts>
#include <deque>
#include <limits>
#include <map>
#include <optional>

namespace mlc::importer {

class DimTable;
struct Polynomial;

// Bounds on a value. The extremes of int64_t stand for no bound.
struct Interval {
  int64_t low = std::numeric_limits<int64_t>::min();
  int64_t high = std::numeric_limits<int64_t>::max();
};

// A constant, or a polynomial over run-time values in a canonical form. `==` therefore means
// "provably equal"; the question at run time is `equal`. A condition is a Dim that is 0 or 1.
class Dim {
public:
  Dim() = default;
  template <std::integral T>
  Dim(T number) : number(static_cast<int64_t>(number)) {}
  explicit Dim(const Polynomial *polynomial) : symbolic(polynomial) {}

  [[nodiscard]] bool isConstant() const { return symbolic == nullptr; }
  // Only for a constant.
  [[nodiscard]] int64_t constant() const { return number; }
  [[nodiscard]] const Polynomial *polynomial() const { return symbolic; }
  [[nodiscard]] Interval range() const;
  // Whether a tensor's elements can give it any value, so that arithmetic on it may wrap.
  [[nodiscard]] bool isFromData() const;
  [[nodiscard]] std::string str() const;
  // A total order: constants first, then the rest by age.
  [[nodiscard]] std::pair<unsigned, int64_t> order() const;

  friend bool operator==(Dim, Dim) = default;

private:
  int64_t number = 0;
  const Polynomial *symbolic = nullptr;
};

using Shape = List<Dim>;

Dim operator+(Dim a, Dim b);
Dim operator*(Dim a, Dim b);
inline Dim operator-(Dim a) { return a * -1; }
inline Dim operator-(Dim a, Dim b) { return a + -b; }
// A divisor below 1 counts as 1.
Dim floorDiv(Dim a, Dim b);
inline Dim ceilDiv(Dim a, Dim b) { return floorDiv(a + b - 1, b); }
Dim min(Dim a, Dim b);
Dim max(Dim a, Dim b);
inline Dim clamp(Dim a, Dim low, Dim high) { return min(max(a, low), high); }
Dim product(const Shape &shape);

Dim equal(Dim a, Dim b);
Dim lessEqual(Dim a, Dim b);
inline Dim negation(Dim condition) { return 1 - condition; }
inline Dim less(Dim a, Dim b) { return negation(lessEqual(b, a)); }
inline Dim both(Dim a, Dim b) { return min(a, b); }
inline Dim either(Dim a, Dim b) { return max(a, b); }
Dim select(Dim condition, Dim a, Dim b);

// Whether `a` can be 1 while `b` is not, so that broadcasting has to repeat it.
bool mayStretch(Dim a, Dim b);
// The size that `a` and `b` broadcast to, if they can.
Dim broadcastOf(Dim a, Dim b);

// What a polynomial cannot express.
struct Atom {
  enum class Kind : uint8_t { Value, FloorDiv, Min, Max, LessEqual, Equal, Select, Broadcast };
  Kind kind;
  Shape operands;
  Interval range;
  // For messages.
  std::string name;
  bool isFromData;
};

// Sorted indices of atoms.
using Monomial = std::vector<unsigned>;

struct ByDegree {
  bool operator()(const Monomial &a, const Monomial &b) const {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  }
};

using Terms = std::map<Monomial, int64_t, ByDegree>;

struct Polynomial {
  DimTable *table;
  unsigned age;
  Terms terms;
  Interval range;
  bool isFromData;
};

// Owns the symbolic Dims of one function, one object for each distinct expression.
class DimTable {
public:
  // A new unknown.
  Dim unknown(Interval range, std::string name);
  Dim get(Atom::Kind kind, const Shape &operands, Interval range);
  Dim get(Terms terms);
  [[nodiscard]] const Atom &atom(unsigned index) const { return atoms[index]; }

private:
  std::deque<Atom> atoms;
  std::map<std::pair<Atom::Kind, std::vector<std::pair<unsigned, int64_t>>>, Dim> operations;
  std::map<Terms, Polynomial> polynomials;
};

// The atom that `dim` consists of, if it is no more than one.
const Atom *asAtom(Dim dim);

} // namespace mlc::importer

#endif // MLC_FRONTEND_BUILDER_DIM_H
