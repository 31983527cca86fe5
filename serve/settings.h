// What a server is told when it starts, and the limits that it is not.
#ifndef MLC_SERVE_SETTINGS_H
#define MLC_SERVE_SETTINGS_H

#include <cstdint>
#include <string>

namespace mlc::serve {

// `mlc serve` has a flag for each.
struct Settings {
  std::string host = "127.0.0.1";
  int port = 8080;
  // Empty if none is needed.
  std::string apiKey;
  bool truncates = false;

  int64_t maxBodyBytes = 32 << 20;
  // Unfinished requests of one model.
  int64_t maxQueue = 128;
  int64_t maxConnections = 256;
  // Of a prompt and what is generated after it.
  int64_t maxContext = 8192;
  // That one model generates at once. Each keeps its cache afterwards.
  int64_t maxSequences = 8;
  int64_t idleSeconds = 30;
  int64_t stallSeconds = 10;
};

inline constexpr int64_t maxTextsPerRequest = 2048, maxTokensPerRequest = 300'000;
inline constexpr int64_t maxChoicesPerRequest = 128;
inline constexpr int64_t maxMessagesPerRequest = 2048;
inline constexpr int64_t maxStopsPerRequest = 16, maxStopBytes = 256;
inline constexpr int64_t maxRecordingSeconds = 1800;
// A text with more bytes than this for each token of the context is refused without tokenizing it.
inline constexpr int64_t maxBytesPerToken = 32;

} // namespace mlc::serve

#endif // MLC_SERVE_SETTINGS_H
