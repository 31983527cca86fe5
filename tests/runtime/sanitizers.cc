// What the sanitizers must be told about libomp, which is not built with them.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {

// It leaves a few blocks of its own at exit.
const char *__lsan_default_suppressions() { return "leak:libomp"; }

// Its Archer tool tells ThreadSanitizer of forks and joins instead.
const char *__tsan_default_options() { return "ignore_noninstrumented_modules=1"; }

} // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
