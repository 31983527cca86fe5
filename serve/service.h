// Answers requests, wherever they come from. Any number of threads may use it.
#ifndef MLC_SERVE_SERVICE_H
#define MLC_SERVE_SERVICE_H

#include "serve/exchange.h"
#include "serve/metrics.h"

namespace mlc::serve {

class Service {
public:
  Service(Settings settings, std::vector<std::unique_ptr<ServedModel>> models)
      : settings(std::move(settings)), models(std::move(models)) {}

  // Calls `readBody` only for a request that has a route and the key.
  Reply answer(Request &request, llvm::function_ref<llvm::Error()> readBody);
  // For a request that cannot even be looked at.
  Reply turnAway(llvm::StringRef path, const Refusal &refusal);

  const Settings &getSettings() const { return settings; }

private:
  llvm::Error checkKey(const Request &request) const;

  Settings settings;
  std::vector<std::unique_ptr<ServedModel>> models;
  Metrics metrics;
  // It goes first, since it uses the models' lanes.
  Engine engine;
};

} // namespace mlc::serve

#endif // MLC_SERVE_SERVICE_H
