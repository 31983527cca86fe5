// Keeps fork() out of code that holds locks, or shared state, which a child could not recover: that
// of LLVM, of lld and of the dynamic loader.
#ifndef MLC_RUNTIME_FORK_H
#define MLC_RUNTIME_FORK_H

#ifdef __cplusplus
extern "C" {
#endif

// Between these, a fork on another thread waits. Any number of threads may be there, and a thread
// may enter again, but it must not run the host's code.
void mlcDelayForks(void);
void mlcAllowForks(void);

// Waits for the forks that are delayed now. It goes before a long delay, or else those of several
// threads could overlap for ever. Nothing that delays forks may be waiting for the caller.
void mlcYieldToForks(void);

#ifdef __cplusplus
}
#endif

#endif // MLC_RUNTIME_FORK_H
