// The state of the function being built: where operations go, and what is known about sizes there.
#ifndef MLC_FRONTEND_BUILDER_BUILDER_H
#define MLC_FRONTEND_BUILDER_BUILDER_H

#include "frontend/builder/dim_values.h"
#include "frontend/builder/scalar.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OwningOpRef.h"

namespace mlc::importer {

// The limit of the runtime's ABI.
constexpr int64_t kMaxRank = 16;
constexpr int64_t kMaxElements = int64_t{1} << 40;
// Tensors up to this size are computed element by element during the import, where they can be.
constexpr int64_t kMaxKnownElements = 64;

struct Tensor {
  [[nodiscard]] int64_t rank() const { return shape.size(); }
  [[nodiscard]] bool isKnown() const { return elements.has_value(); }

  // Its type is static exactly where `shape` is constant.
  mlir::Value value;
  Element type = Element::F32;
  Shape shape;
  // In row-major order, if it is small and depends only on constants and sizes.
  std::optional<Scalars> elements;
};

using Tensors = List<Tensor>;
// A shape that lacks the sizes that are still to be measured.
using Sizes = List<std::optional<Dim>>;

std::string describe(const Shape &shape);
// "[{}, {}]" for a shape of rank 2, in the message of a check.
std::string placeholders(const Shape &shape);
// Whether a tensor of this shape can have known elements.
bool isSmall(const Shape &shape);
// Resolves an axis that may count from the end.
int64_t checkedAxis(int64_t axis, int64_t rank);
Integers checkedAxes(const Integers &axes, int64_t rank);
void expectRank(const Tensor &tensor, int64_t rank, llvm::StringRef what);

// Those whose operations a Builder makes.
void loadBuilderDialects(mlir::MLIRContext &context);

class Builder {
public:
  explicit Builder(mlir::Block *entry);

  // Builds at the end of `block` while it lives. What is learnt there is forgotten afterwards.
  class Inside {
  public:
    Inside(Builder &builder, mlir::Block *block);
    ~Inside();
    Inside(const Inside &) = delete;
    Inside &operator=(const Inside &) = delete;

  private:
    Builder &builder;
    mlir::OpBuilder::InsertionGuard guard;
    size_t factCount;
  };

  mlir::Type typeOf(Element type) { return mlirType(ir.getContext(), type); }
  mlir::RankedTensorType typeOf(Element type, const Shape &shape);
  mlir::RankedTensorType typeOf(Element type, const Sizes &sizes);
  Scalar scalar(Element type, const Scalar &number) { return number.in(*this, type); }
  Scalar index(const Scalar &number) { return scalar(Element::Index, number); }
  llvm::SmallVector<mlir::OpFoldResult> mixed(const Shape &dims);

  // Fails now if the condition is known to be false, and otherwise checks it during the call.
  // Each "{}" in the message stands for one of `numbers`, and a call reports the value that it had.
  void check(Dim condition, const llvm::Twine &message, const Shape &numbers = {});
  void checkAtRunTime(const Scalar &condition, const llvm::Twine &message);
  // Checks that two sizes are equal, and returns the one that stands for both from here on.
  Dim unify(Dim a, Dim b);
  [[nodiscard]] Dim resolve(Dim dim) const;
  Dim checkedSize(Dim dim);
  // These two keep the arithmetic on sizes from wrapping around to a plausible value. The first is
  // for a number that a few others are added to, and the second for sizes that are multiplied.
  void checkSummand(Dim number, const llvm::Twine &what);
  void checkElementCount(const Shape &shape);
  // Resolves an index that may count from the end, and checks it during the call.
  Scalar checkedIndex(const Scalar &index, Dim size);

  // `tensor`, checked to have this shape.
  Tensor withShape(const Tensor &tensor, const Shape &shape);
  Tensor resolve(const Tensor &tensor) { return withShape(tensor, tensor.shape); }
  // `value` with this shape, which the caller knows that it has.
  Tensor assume(mlir::Value value, Element type, const Shape &shape);
  mlir::Value castTo(mlir::Value value, mlir::Type type);
  Dim measure(mlir::Value tensor, int64_t axis, std::string name = "?");

  Tensor empty(Element type, const Shape &shape);
  Tensor filled(Element type, const Shape &shape, const Scalar &value);
  Tensor fromElements(Element type, const Shape &shape, const Scalars &elements);
  Tensor fromDims(const Shape &dims) {
    return fromElements(Element::I64, {dims.size()}, dims.as<Scalar>());
  }

  // Elements are read as widened(type), and written from any type.
  Scalar extract(const Tensor &tensor, const Scalars &indices);
  Tensor insert(const Scalar &element, const Tensor &tensor, const Scalars &indices);
  // The element of a tensor that has only one.
  Scalar only(const Tensor &tensor);
  // The elements of a tensor whose size must be known now.
  Scalars elementsOf(const Tensor &tensor);
  Dim dimOf(const Scalar &integer);
  Shape dimsOf(const Tensor &tensor);

  // These ask for the inputs that `what` depends on, unless it is a constant.
  int64_t constant(Dim dim, const llvm::Twine &what);
  Integers constants(const Tensor &tensor, const llvm::Twine &what);

  // Takes an abandoned operation out of the function. Its values stay allocated, so that no new
  // value can be mistaken for one of them.
  void discard(mlir::Operation *op);

  mlir::OpBuilder ir;
  mlir::Location loc;
  DimValues dims;
  int64_t weightCount = 0;

private:
  using Key = std::pair<unsigned, int64_t>;

  void emitAssertion(mlir::Value condition, const llvm::Twine &message, const Shape &numbers);

  // What the checks on the way here have shown a size or a condition to equal.
  std::map<Key, Dim> facts;
  std::vector<Key> factOrder;
  std::vector<mlir::OwningOpRef<mlir::Operation *>> discarded;
};

} // namespace mlc::importer

#endif // MLC_FRONTEND_BUILDER_BUILDER_H
