#ifndef MLC_RUNTIME_PLACES_H
#define MLC_RUNTIME_PLACES_H

#include "runtime/thread.h"

// Under OMP_PROC_BIND and its kin, the host's own OpenMP runtime binds the main thread to one CPU,
// which hides those that the process was given. This adds them, from the runtime's list of places.
void mlcAddOpenMpPlaces(MlcCpus *cpus);

#endif // MLC_RUNTIME_PLACES_H
