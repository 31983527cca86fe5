#include "tests/arm/emulator.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Program.h"

#include <catch2/catch_test_macros.hpp>
#include <fstream>

namespace mlc::test {
namespace {

template <typename T>
void put(std::ostream &out, llvm::ArrayRef<T> items) {
  out.write(reinterpret_cast<const char *>(items.data()), std::ssize(items) * int64_t{sizeof(T)});
}

template <typename T>
bool get(std::istream &in, llvm::MutableArrayRef<T> items) {
  return !in.read(reinterpret_cast<char *>(items.data()), std::ssize(items) * int64_t{sizeof(T)})
              .fail();
}

void writeTensors(const std::string &path, const Tensors &tensors) {
  std::ofstream out(path, std::ios::binary);
  for (const Tensor &tensor : tensors) {
    put<DLDataType>(out, tensor.type());
    put<int32_t>(out, static_cast<int32_t>(tensor.shape().size()));
    put<int64_t>(out, tensor.shape());
    out << std::string_view(tensor.bytes().data(), tensor.bytes().size());
  }
}

Tensors readTensors(const std::string &path) {
  std::ifstream in(path, std::ios::binary);
  Tensors tensors;
  DLDataType type{};
  for (int32_t rank = 0; get<DLDataType>(in, type) && get<int32_t>(in, rank);) {
    std::vector<int64_t> shape(rank);
    REQUIRE(get<int64_t>(in, shape));
    Tensor &tensor = tensors.emplace_back(llvm::cantFail(Tensor::create(type, shape)));
    REQUIRE(get<char>(in, {static_cast<char *>(tensor.view().data), tensor.bytes().size()}));
  }
  return tensors;
}

} // namespace

bool hasArmRunner() { return std::getenv("MLC_ARM_RUNNER") != nullptr; }

llvm::Expected<Tensors> callOnArm(llvm::StringRef text, const Tensors &inputs,
                                  const std::string &compiledFor, const std::string &runsOn) {
  llvm::SmallString<128> folder;
  REQUIRE(!llvm::sys::fs::createUniqueDirectory("mlc-arm", folder));
  llvm::scope_exit remove([&] { std::ignore = llvm::sys::fs::remove_directories(folder); });
  auto path = [&](llvm::StringRef name) { return (folder + "/" + name).str(); };
  std::ofstream(path("model.mlir")) << text.str();
  writeTensors(path("inputs"), inputs);

  MlcOptions *created = nullptr;
  REQUIRE(mlcOptionsCreate(&created) == MLC_OK);
  llvm::scope_exit release([&] { mlcOptionsFree(created); });
  REQUIRE(mlcOptionsSetTargetCpu(created, compiledFor.c_str()) == MLC_OK);
  if (mlcCompileToFile(path("model.mlir").c_str(), created, path("model.so").c_str()) != MLC_OK)
    FAIL(mlcLastError());

  // Debian's qemu has no Neoverse V1.
  std::string cpu = !runsOn.empty() ? runsOn : compiledFor == "neoverse-v1" ? "max" : compiledFor;
  std::string log = path("log");
  if (llvm::sys::ExecuteAndWait("/usr/bin/qemu-aarch64",
                                {"qemu-aarch64", "-cpu", cpu, std::getenv("MLC_ARM_RUNNER"),
                                 path("model.so"), path("inputs"), path("results")},
                                std::nullopt, {std::nullopt, std::nullopt, log}))
    return llvm::createStringError((*llvm::MemoryBuffer::getFile(log))->getBuffer());
  return readTensors(path("results"));
}

} // namespace mlc::test
