// A chain of links as it grows backwards from its root, and what a part of the root's result
// needs of each of them.
#ifndef MLC_COMPILER_KERNELS_FORM_CLUSTER_H
#define MLC_COMPILER_KERNELS_FORM_CLUSTER_H

#include "compiler/kernels/link.h"

namespace mlc {

// What `n` indices along one axis of the root's result need of another tensor:
// `scale * (n - 1) + span` indices along `axis`, or all of it if there is no axis.
struct Reach {
  std::optional<unsigned> axis;
  int64_t scale = 1;
  int64_t span = 1;
  // The sliding windows on the way.
  int windows = 0;
  bool operator==(const Reach &) const = default;
};

class Cluster {
public:
  explicit Cluster(const Link &root);

  // The cluster with `producer` added, if all of its users are here and can be served band by band.
  std::optional<Cluster> with(const Link &producer) const;

  bool has(llvm::function_ref<bool(const Link &)> property) const {
    return llvm::any_of(links, property);
  }
  bool contains(mlir::Operation *op) const {
    return has([&](const Link &link) { return llvm::is_contained(link.operations(), op); });
  }
  bool computes(mlir::Value value) const { return needs.contains(value); }
  const Reach &reachOf(const Link &link, unsigned axis) const {
    return needs.at(link.result()).reaches[axis];
  }
  // Whether vectors lie along this axis in some link.
  bool isColumn(unsigned axis) const;
  // Too little to share between threads.
  bool isSmall() const;

  // The root first.
  llvm::SmallVector<Link> links;
  // The root's shape, and its axes along which every link can be cut.
  llvm::ArrayRef<int64_t> shape;
  llvm::SmallVector<unsigned> axes;

private:
  struct Need {
    // One for each axis of the root.
    llvm::SmallVector<Reach> reaches;
    // The tensor's own axes that are needed index for index, with no offset, stride or window.
    llvm::SmallBitVector plainAxes;
  };

  const Link *findUser(mlir::OpOperand &use) const;
  llvm::SmallBitVector findPlainAxes(const Link &user, mlir::OpOperand &use) const;

  llvm::DenseMap<mlir::Value, Need> needs;
};

llvm::ArrayRef<int64_t> shapeOf(mlir::Value value);
// Cheap enough to repeat.
inline bool isCopy(const Link &link) { return link.pad || isFactorCopy(link); }
// The bytes of a product's right operand if that is a weight: packed, or the same for all of the
// left operand's rows, as attention's keys are not. Else 0.
int64_t weightBytes(const Link &link);
inline bool hasWeight(const Link &link) { return weightBytes(link) > 0; }
inline bool isBatchedProduct(const Link &link) { return link.product() && !hasWeight(link); }

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_FORM_CLUSTER_H
