// What each route answers. Errors are refusals, which the service words as the route's protocol
// does.
#ifndef MLC_SERVE_PROTOCOLS_ROUTES_H
#define MLC_SERVE_PROTOCOLS_ROUTES_H

#include "serve/protocols/context.h"

namespace mlc::serve {

// OpenAI's.
llvm::Expected<Reply> listModels(Context &context);
llvm::Expected<Reply> retrieveModel(Context &context);
llvm::Expected<Reply> embed(Context &context);
llvm::Expected<Reply> complete(Context &context);
llvm::Expected<Reply> completeChat(Context &context);
llvm::Expected<Reply> transcribe(Context &context);

// Cohere's.
llvm::Expected<Reply> rerank(Context &context);

// The Open Inference Protocol's.
llvm::Expected<Reply> describeServer(Context &context);
llvm::Expected<Reply> reportHealth(Context &context);
llvm::Expected<Reply> describeModel(Context &context);
llvm::Expected<Reply> reportModelHealth(Context &context);
llvm::Expected<Reply> infer(Context &context);

} // namespace mlc::serve

#endif // MLC_SERVE_PROTOCOLS_ROUTES_H
