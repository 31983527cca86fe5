// The arithmetic of attention for a band of rows, a chunk of keys at a time. However many rows
// there are, each sum is taken in the same order.
#ifndef MLC_COMPILER_ATTENTION_BAND_H
#define MLC_COMPILER_ATTENTION_BAND_H

#include "compiler/attention/operands.h"

namespace mlc {

class AttentionBand {
public:
  struct Shape {
    // For a few rows, which memory bounds, or for many.
    static Shape few(int64_t rows, const Machine &machine);
    static Shape many(const Machine &machine);

    // A multiple of the tile's.
    int64_t mostRows;
    int tileRows, tileVectors;
    bool isFew;
  };

  AttentionBand(AttentionOperands &operands, const Shape &shape, Address scratch);

  // Comes first. `rows` are at most the shape's.
  void select(const Index &batch, const Range &rows);
  // Those that hold a key which a row sees.
  Range chunks() const;

  // Either writes each chunk's outcome, in any order,
  void loadQueries();
  void computeChunk(const Index &chunk, Address outcome);
  // or goes through the chunks in order, to compute each or to merge its outcome.
  void start();
  void addChunk(const Index &chunk);
  void addOutcome(Address outcome);
  void finish();

  OutcomeLayout layout;
  int64_t scratchBytes = 0;

private:
  using Values = KernelBuilder::Values;
  // Takes the weighted values of a row, for a vector of features.
  using ValueSink =
      llvm::function_ref<void(const Index &row, const Index &feature, mlir::Value sum)>;

  Range keysOf(const Index &chunk) const;
  void multiplyKeys(const Range &keys, const Index &chunk);
  void prefetchValues(const Index &firstKey, const Index &share);
  void transposeKeys(const Index &first);
  void exponentiate(const Range &keys, const Index &chunk, Address outcome);
  void multiplyValues(const Range &keys, const Index &chunk, ValueSink sink);
  void mergeSums(Address outcome);
  void mergeValues(const Index &row, const Index &feature, mlir::Value sum);

  mlir::Value narrow(mlir::Value numbers);
  mlir::Value asWords(mlir::Value narrowed);
  Address weightAt(const Index &row, const Index &key, const Index &chunk);
  Address scoreAt(const Index &row, const Index &key, const Index &chunk);
  Index countTiles() const { return ceilDiv(rows.size(), shape.tileRows); }
  mlir::Value loadVector(Address address);
  mlir::Value loadNumber(Address address);

  AttentionOperands &operands;
  KernelBuilder &b;
  Shape shape;
  int lanes;
  mlir::VectorType vector;
  // Null in f32. The products' factors are stored in words of 32 bits, with `terms` numbers each.
  const DotInstruction *dot;
  int64_t terms;
  int64_t panelKeys, queryBytes;

  Point batch;
  Range rows, seen;
  // In scratch memory. `total` is the outcome so far, and `latest` the first two parts of a
  // chunk's. The factors bring both to the same greatest score.
  Address queries, keyPanel, scores, values, total, latest, totalFactors, latestFactors;
};

} // namespace mlc

#endif // MLC_COMPILER_ATTENTION_BAND_H
