// Recordings, in any format that libsndfile reads.
#ifndef MLC_TASKS_MEDIA_SOUND_H
#define MLC_TASKS_MEDIA_SOUND_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <vector>

namespace mlc::tasks {

// The mean of the channels, from -1 to 1. A `wantedRate` of 0 keeps the file's.
llvm::Expected<std::vector<float>> readRecording(llvm::StringRef path, int wantedRate);
// The same from a file's bytes.
llvm::Expected<std::vector<float>> decodeRecording(llvm::StringRef bytes, int wantedRate,
                                                   int64_t maxWanted);

} // namespace mlc::tasks

#endif // MLC_TASKS_MEDIA_SOUND_H
