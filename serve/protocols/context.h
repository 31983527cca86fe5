// What a route has to answer with.
#ifndef MLC_SERVE_PROTOCOLS_CONTEXT_H
#define MLC_SERVE_PROTOCOLS_CONTEXT_H

#include "serve/exchange.h"
#include "serve/served_model.h"

namespace mlc::serve {

struct Context {
  // Notes the model as the request's. Fails unless it is served.
  llvm::Expected<ServedModel &> findModel(llvm::StringRef name);
  // The same for one that `can` do the `job`, and has a place in its queue for the request.
  llvm::Expected<ServedModel &> queueFor(llvm::StringRef name, llvm::StringRef job,
                                         llvm::function_ref<bool(const ServedModel &)> can);
  // The only one's, for a protocol in which a request need not name it.
  llvm::StringRef findOnlyName(llvm::function_ref<bool(const ServedModel &)> can) const;

  // Refuses what is surely too long, before any time goes into tokenizing it.
  llvm::Error checkTextSize(size_t bytes) const;

  Request &request;
  const Settings &settings;
  llvm::ArrayRef<std::unique_ptr<ServedModel>> models;
  Engine &engine;
  // What the route's * stands for.
  std::string nameInPath;
  const ServedModel *model = nullptr;
  // The request's place in that model's queue, until the last copy of this goes.
  std::shared_ptr<void> place;
};

// A random one, after the prefix.
std::string createId(llvm::StringRef prefix);

} // namespace mlc::serve

#endif // MLC_SERVE_PROTOCOLS_CONTEXT_H
