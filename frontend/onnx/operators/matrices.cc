// Products of matrices, and what is built from them.
#include "frontend/builder/broadcast.h"
#include "frontend/builder/contraction.h"
#include "frontend/builder/control.h"
#include "frontend/builder/layout.h"
#include "frontend/builder/reduction.h"
#include "frontend/onnx/operators/attention.h"
#include "frontend/onnx/operators/rotary.h"
#include "frontend/onnx/operators/table.h"
#include "llvm/ADT/StringExtras.h"

namespace mlc::importer {
namespace {

Results multiply(const Node &n) { return convert(n.b, matmul(n.b, n[0], n[1]), n[0].type); }

Results gemm(const Node &n) {
  Builder &b = n.b;
  expectRank(n[0], 2, "A");
  expectRank(n[1], 2, "B");
  Tensor product = contract(b,
                            {{n[0], n.flag("transA") ? Integers{-3, -1} : Integers{-1, -3}},
                             {n[1], n.flag("transB") ? Integers{-2, -3} : Integers{-3, -2}}},
                            {-1, -2});
  List<Access> inputs{whole(b, product)};
  if (n.has(2) && n.real("beta") != 0)
    inputs.push_back(broadcast(b, n[2], product.shape));
  if (inputs.size() == 1 && n.real("alpha") == 1)
    return convert(b, product, n[0].type);
  auto scaled = [&](const Scalar &x, double factor) {
    return isFloat(x.type()) || (n.real("alpha") == 1 && n.real("beta") == 1)
               ? x * factor
               : x.to(Element::F64) * factor;
  };
  return generate(b, n[0].type, product.shape, inputs, [&](const Point &p) {
    Scalar result = scaled(p[0], n.real("alpha"));
    return inputs.size() == 1 ? result : result + scaled(p[1], n.real("beta"));
  });
}

// Letters are labelled by their code, and the axes under "..." from kEllipsisEnd downwards.
constexpr int64_t kEllipsisEnd = 'A';

Integers parseTerm(llvm::StringRef term, int64_t ellipsisRank) {
  auto letters = [&](llvm::StringRef text) {
    if (!llvm::all_of(text, llvm::isAlpha))
      refuse(quote(term) + " is not a term of an equation");
    return Integers(text.begin(), text.end());
  };
  auto [before, after] = term.split("...");
  return letters(before) +
         (term.contains("...") ? iota(kEllipsisEnd - ellipsisRank, kEllipsisEnd) : Integers()) +
         letters(after);
}

Results einsum(const Node &n) {
  std::string equation = n.text("equation").str();
  llvm::erase(equation, ' ');
  auto [left, right] = llvm::StringRef(equation).split("->");
  llvm::SmallVector<llvm::StringRef> terms;
  left.split(terms, ',');
  if (std::cmp_not_equal(terms.size(), n.inputs.size()))
    refuse("its equation does not have one term for each input");

  List<Labelled> operands;
  std::map<int64_t, int64_t> uses;
  int64_t ellipsisRank = 0;
  for (llvm::StringRef term : terms) {
    const Tensor &tensor = n[operands.size()];
    int64_t rest = tensor.rank() - parseTerm(term, 0).size();
    operands.push_back({tensor, parseTerm(term, rest)});
    expectRank(tensor, operands.back().labels.size(), "the input for " + quote(term));
    ellipsisRank = std::max(ellipsisRank, rest);
    for (int64_t label : operands.back().labels)
      ++uses[label];
  }
  Integers result = parseTerm(right, ellipsisRank);
  if (!llvm::StringRef(equation).contains("->"))
    for (auto [label, count] : uses)
      if (label < kEllipsisEnd || count == 1)
        result.push_back(label);
  for (int64_t label : result)
    if (!uses.contains(label) || llvm::count(result, label) > 1)
      refuse("the result of its equation has a repeated or unknown letter");

  // Two at a time, keeping only the labels that are still needed.
  while (operands.size() > 2) {
    Integers kept;
    for (int64_t label : operands[0].labels + operands[1].labels)
      if (!kept.contains(label) &&
          (result.contains(label) || llvm::any_of(operands.from(2), [&](const Labelled &later) {
             return later.labels.contains(label);
           })))
        kept.push_back(label);
    operands = operands.from(1).with(0, {contract(n.b, operands.first(2), kept), kept});
  }
  return convert(n.b, contract(n.b, operands, result), n[0].type);
}

// One step of Gaussian elimination with partial pivoting, on every matrix of a batch.
State eliminateColumn(Builder &b, const Scalar &column, const Tensor &matrices,
                      const Tensor &determinants) {
  const Shape &shape = matrices.shape;
  Tensor sizes = generate(b, matrices.type, shape.first(2), {},
                          [&](const Point &p) {
                            return select(p.indices[1] < column, -1,
                                          abs(b.extract(matrices, p.indices + Scalars{column})));
                          },
                          {matrices});
  Tensor pivotRows = Reduction(b, sizes.shape, {1}).positionOfExtreme(sizes, true, false);
  Tensor next =
      generate(b, matrices.type, shape, {along(b, pivotRows, {0})},
               [&](const Point &p) {
                 auto at = [&](const Scalar &i, const Scalar &j) {
                   return b.extract(matrices, {p.indices[0], i, j});
                 };
                 Scalar pivotRow = b.index(p[0]);
                 Scalar row = select(p.indices[1] == pivotRow, column, p.indices[1]);
                 Scalar pivot = at(pivotRow, column);
                 return at(row, p.indices[2]) -
                        select(pivot == 0, 0, at(row, column) / pivot) * at(pivotRow, p.indices[2]);
               },
               {matrices});
  Tensor product =
      generate(b, matrices.type, shape.first(1), {whole(b, determinants), whole(b, pivotRows)},
               [&](const Point &p) {
                 Scalar pivot = b.extract(matrices, {p.indices[0], p[1], column});
                 return p[0] * select(b.index(p[1]) == column, pivot, -pivot);
               },
               {matrices});
  return {{next, product}};
}

Results determinant(const Node &n) {
  Builder &b = n.b;
  Shape batch = n[0].shape.first(n[0].rank() - 2);
  Dim size = b.unify(n[0].shape[batch.size()], n[0].shape.back());
  Tensor matrices = convert(b, reshape(b, n[0], {product(batch), size, size}), Element::F64);
  State result = repeat(b, size, {{matrices, b.filled(Element::F64, {product(batch)}, 1)}},
                        [&](const Scalar &column, const State &state) {
                          return eliminateColumn(b, column, state.tensors[0], state.tensors[1]);
                        });
  return reshape(b, convert(b, result.tensors[1], n[0].type), batch);
}

} // namespace

Family matrixOperators() {
  return {"Matrices and attention",
          {
              {"Attention", attention,
               "A fully masked row is 0; see [above](#where-onnxs-reference-differs)."},
              {"Det", determinant},
              {"Einsum", einsum},
              {"Gemm", gemm},
              {"LinearAttention", byFunctionBody},
              {"MatMul", multiply},
              {"RotaryEmbedding", rotaryEmbedding},
          }};
}

} // namespace mlc::importer
