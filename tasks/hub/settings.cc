#include "tasks/hub/settings.h"

#include "io/error.h"
#include "io/files.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;

namespace mlc::tasks {
namespace {

std::string variable(const char *name, const Twine &otherwise = "") {
  StringRef value = StringRef(std::getenv(name)).trim();
  return value.empty() ? otherwise.str() : value.str();
}

} // namespace

Expected<HubSettings> HubSettings::fromEnvironment() {
  std::string home = variable("HF_HOME", variable("XDG_CACHE_HOME", "~/.cache") + "/huggingface");
  HubSettings settings{
      .endpoint = StringRef(variable("HF_ENDPOINT", "https://huggingface.co")).rtrim('/').str(),
      .token = variable("HF_TOKEN"),
      .cache = io::expandTilde(variable("HF_HUB_CACHE", home + "/hub")),
      .isOffline = is_contained({"1", "on", "yes", "true"},
                                StringRef(StringRef(variable("HF_HUB_OFFLINE")).lower()))};
  std::string tokenFile = io::expandTilde(variable("HF_TOKEN_PATH", home + "/token"));
  if (settings.token.empty() && sys::fs::exists(tokenFile)) {
    Expected<std::string> text = io::readTextFile(tokenFile);
    if (!text)
      return text.takeError();
    settings.token = StringRef(*text).trim();
  }
  // A line break would start another header.
  if (!all_of(settings.token, isPrint))
    return io::failure("the Hugging Face token has a character that no token has");
  return settings;
}

} // namespace mlc::tasks
