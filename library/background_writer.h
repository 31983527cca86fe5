// The C API writes a cache's entry before a load returns, and has no word of a failure. The `mlc`
// command can do better on both counts.
#ifndef MLC_LIBRARY_BACKGROUND_WRITER_H
#define MLC_LIBRARY_BACKGROUND_WRITER_H

#include "compiler/threads/thread.h"

#include "llvm/Support/Error.h"

#include <mutex>

namespace mlc {

// While one exists, large entries are written on its thread, and their models are in use meanwhile.
// A program may have one, which must outlive its loads.
class BackgroundWriter {
public:
  // Hears why a large model was not cached, on any thread.
  using Listener = void (*)(llvm::StringRef modelPath, llvm::StringRef reason);

  explicit BackgroundWriter(Listener listener) : listener(listener) { instance = this; }
  BackgroundWriter(const BackgroundWriter &) = delete;
  BackgroundWriter &operator=(const BackgroundWriter &) = delete;
  ~BackgroundWriter();

  // Null if there is none.
  static BackgroundWriter *get() { return instance; }

  // Runs `write` in isolation, after any earlier one. If the system allows no thread, it runs now.
  void start(const std::string &modelPath, std::function<llvm::Error()> write);
  void report(llvm::StringRef modelPath, llvm::StringRef reason) const {
    listener(modelPath, reason);
  }

private:
  static inline BackgroundWriter *instance = nullptr;
  Listener listener;
  std::mutex mutex;
  // Of the latest write.
  std::unique_ptr<Thread> thread;
};

} // namespace mlc

#endif // MLC_LIBRARY_BACKGROUND_WRITER_H
