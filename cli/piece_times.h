// `mlc bench --time-pieces`, from which benchmarks/scaling.py predicts the speed on more cores.
#ifndef MLC_CLI_PIECE_TIMES_H
#define MLC_CLI_PIECE_TIMES_H

#include "cli/commands.h"

namespace mlc::cli {

// Prints a line of JSON for each of a few calls: its time, and that of each piece of each kernel.
llvm::Error printPieceTimes(const Workload &workload, MlcSession *session);

} // namespace mlc::cli

#endif // MLC_CLI_PIECE_TIMES_H
