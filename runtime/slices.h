// One kernel for several sessions, with its weights read from memory once.
//
// A kernel divides its work into any number of pieces, and a product with few rows divides it by
// the weight's columns. A slice is a piece so small that its part of the weight stays in a core's
// cache. A thread runs a slice for each session in turn, and only the first of them waits for
// memory. Every session runs the code that it would run alone, so its results have the same bits.
#ifndef MLC_RUNTIME_SLICES_H
#define MLC_RUNTIME_SLICES_H

#include "runtime/dispatch.h"

// Whether it is bound by memory, or too small to keep several threads busy by itself.
bool mlcIsWorthSlicing(const MlcDispatch *dispatch);

// Sets each dispatch's error. Uses the threads of `host`, and its scratch, which suits them all.
void mlcRunSlices(MlcDispatch *const *dispatches, int32_t count, MlcSession *host);

#endif // MLC_RUNTIME_SLICES_H
