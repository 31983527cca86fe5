// What linking a model needs to know of the architecture. One file defines it for each.
#ifndef MLC_LIBRARY_ARCHITECTURE_H
#define MLC_LIBRARY_ARCHITECTURE_H

#include <string>

namespace mlc {

// Assembly that jumps to the address which is stored at `label`, and keeps every argument.
std::string jumpThrough(const std::string &label);

} // namespace mlc

#endif // MLC_LIBRARY_ARCHITECTURE_H
