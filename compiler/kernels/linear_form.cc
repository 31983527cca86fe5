#include "compiler/kernels/linear_form.h"

#include "compiler/support/invariant.h"

using namespace mlir;

namespace mlc {

static bool accumulate(AffineExpr expression, int64_t factor, LinearForm &form) {
  if (auto loop = dyn_cast<AffineDimExpr>(expression)) {
    form.factors[loop.getPosition()] += factor;
    return true;
  }
  if (auto constant = dyn_cast<AffineConstantExpr>(expression)) {
    form.constant += factor * constant.getValue();
    return true;
  }
  auto binary = dyn_cast<AffineBinaryOpExpr>(expression);
  if (expression.getKind() == AffineExprKind::Add)
    return accumulate(binary.getLHS(), factor, form) && accumulate(binary.getRHS(), factor, form);
  if (expression.getKind() != AffineExprKind::Mul)
    return false;
  auto scale = dyn_cast<AffineConstantExpr>(binary.getRHS());
  return scale && accumulate(binary.getLHS(), factor * scale.getValue(), form);
}

std::optional<LinearForm> LinearForm::match(AffineExpr expression, unsigned loops) {
  LinearForm form{SmallVector<int64_t>(loops)};
  return accumulate(expression, 1, form) ? std::optional(form) : std::nullopt;
}

LinearForm LinearForm::of(AffineExpr expression, unsigned loops) {
  return expect(match(expression, loops), "a link's maps are linear");
}

} // namespace mlc
