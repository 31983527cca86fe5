// Work that a load leaves behind, so that its caller need not wait for it.
#ifndef MLC_LIBRARY_BACKGROUND_H
#define MLC_LIBRARY_BACKGROUND_H

#include <functional>

namespace mlc {

// Runs `work` in isolation on a thread of its own, after any earlier work. If the system allows no
// thread, it runs now.
void startInBackground(std::function<void()> work);

// Waits for it. So does the process when it exits, and the library when it is unloaded.
void finishBackground();

} // namespace mlc

#endif // MLC_LIBRARY_BACKGROUND_H
