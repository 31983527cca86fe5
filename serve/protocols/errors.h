// How each protocol words a refusal.
#ifndef MLC_SERVE_PROTOCOLS_ERRORS_H
#define MLC_SERVE_PROTOCOLS_ERRORS_H

#include "serve/refusal.h"
#include "llvm/Support/JSON.h"

namespace mlc::serve {

llvm::json::Value wordForOpenAi(const Refusal &refusal);
llvm::json::Value wordForCohere(const Refusal &refusal);
llvm::json::Value wordForInference(const Refusal &refusal);

} // namespace mlc::serve

#endif // MLC_SERVE_PROTOCOLS_ERRORS_H
