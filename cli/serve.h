// `mlc serve`.
#ifndef MLC_CLI_SERVE_H
#define MLC_CLI_SERVE_H

#include "cli/model.h"
#include "serve/settings.h"

#include <CLI/CLI.hpp>

namespace mlc::cli {

struct ServeFlags {
  // Each is [NAME=]MODEL.
  std::vector<std::string> models;
  std::string keyFile;
  serve::Settings settings;
};

void addServe(CLI::App &app, ModelFlags &model, ServeFlags &flags);

// Returns after SIGTERM or SIGINT, once the running requests are answered.
llvm::Error runServer(const ModelFlags &model, const ServeFlags &flags);

} // namespace mlc::cli

#endif // MLC_CLI_SERVE_H
