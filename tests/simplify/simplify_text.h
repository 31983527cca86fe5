#ifndef MLC_TESTS_SIMPLIFY_SIMPLIFY_TEXT_H
#define MLC_TESTS_SIMPLIFY_SIMPLIFY_TEXT_H

#include "compiler/options.h"

namespace mlc::test {

// The program after the simplify stage, with all its weights, so that it can be compiled again for
// another CPU.
std::string simplifyText(const std::string &text, const CompileOptions &options);

} // namespace mlc::test

#endif // MLC_TESTS_SIMPLIFY_SIMPLIFY_TEXT_H
