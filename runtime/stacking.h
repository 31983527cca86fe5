// One run of a kernel on the rows of several sessions.
//
// A product of one row loads and widens each weight for a single multiplication. With the rows
// copied together, it runs as one of many rows, whose tiles share that work.
#ifndef MLC_RUNTIME_STACKING_H
#define MLC_RUNTIME_STACKING_H

#include "runtime/dispatch.h"

// Whether a dispatch has few rows, and differs from `first` in nothing else. They may be the same.
bool mlcStacksWith(const MlcDispatch *dispatch, const MlcDispatch *first);

// Makes a dispatch for all of the inputs, in memory of one of their sessions. False if there is
// none.
bool mlcStack(MlcDispatch *const *dispatches, int32_t count, MlcDispatch *stacked);
// Gives each its rows of the outputs.
void mlcUnstack(MlcDispatch *const *dispatches, int32_t count, const MlcDispatch *stacked);

#endif // MLC_RUNTIME_STACKING_H
