// What happens when mlc itself is at fault.
#ifndef MLC_CLI_CRASH_H
#define MLC_CLI_CRASH_H

#include "llvm/ADT/ArrayRef.h"

namespace mlc::cli {

// From now on a crash calls reportBug, and running out of memory is an ordinary failure.
void handleCrashes(llvm::ArrayRef<char *> arguments);

// Writes a script that repeats the command, says where it is, and exits with Exit::Bug. Safe in a
// signal handler.
[[noreturn]] void reportBug(const char *what);

} // namespace mlc::cli

#endif // MLC_CLI_CRASH_H
