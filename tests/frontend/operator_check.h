// Runs a few ONNX nodes on small tensors.
#ifndef MLC_TESTS_FRONTEND_OPERATOR_CHECK_H
#define MLC_TESTS_FRONTEND_OPERATOR_CHECK_H

#include <string>
#include <vector>

namespace mlc::test {

// Each is a name and a literal, as in "x=2xf32=1,2".
using Named = std::vector<std::string>;

// Requires these results three times: with fixed sizes, with no size known, and with every input a
// constant. Inputs are bound when the importer asks for them.
void expect(int opset, const std::string &nodes, const Named &inputs, const Named &outputs);

// The message of a call that must fail, with no size known before it.
std::string callError(int opset, const std::string &nodes, const Named &inputs,
                      const std::string &output = "float[] y");

} // namespace mlc::test

#endif // MLC_TESTS_FRONTEND_OPERATOR_CHECK_H
