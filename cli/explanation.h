// The compiler's remarks, as `mlc inspect --explain` shows them.
#ifndef MLC_CLI_EXPLANATION_H
#define MLC_CLI_EXPLANATION_H

#include "compiler/remark.h"

#include "llvm/Support/JSON.h"

namespace mlc::cli {

// By topic, with the operations that have one reason listed under it.
void printExplanation(llvm::ArrayRef<Remark> remarks, llvm::raw_ostream &out);
llvm::json::Array toJson(llvm::ArrayRef<Remark> remarks);

} // namespace mlc::cli

#endif // MLC_CLI_EXPLANATION_H
