// What the compiler can tell a user about its decisions.
#ifndef MLC_COMPILER_REMARK_H
#define MLC_COMPILER_REMARK_H

#include <cstdint>
#include <string>
#include <vector>

namespace mlc {

struct Remark {
  enum class Topic : uint8_t {
    // How a product is computed.
    Product,
    // Why an operation runs in plain loops, on one thread.
    Serial,
    // Why a result passes from one kernel to the next through memory.
    Unfused,
  };

  Topic topic;
  // The nodes of the model that the operation came from, or else its lines.
  std::vector<std::string> sources;
  std::string text;
};

} // namespace mlc

#endif // MLC_COMPILER_REMARK_H
