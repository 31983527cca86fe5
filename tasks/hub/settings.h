// What the environment says about the Hub, read as Hugging Face's own client reads it.
#ifndef MLC_TASKS_HUB_SETTINGS_H
#define MLC_TASKS_HUB_SETTINGS_H

#include "llvm/Support/Error.h"

#include <string>

namespace mlc::tasks {

struct HubSettings {
  static llvm::Expected<HubSettings> fromEnvironment();

  // Without a slash at its end.
  std::string endpoint;
  std::string token;
  std::string cache;
  bool isOffline = false;
};

} // namespace mlc::tasks

#endif // MLC_TASKS_HUB_SETTINGS_H
