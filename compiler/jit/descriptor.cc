// Writes runtime/abi.h's structures as constants. Each list of fields follows its declaration
// there.
#include "compiler/jit/descriptor.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"

using llvm::Constant;

namespace mlc {
namespace {

class DescriptorWriter {
public:
  explicit DescriptorWriter(llvm::Module &unit) : unit(unit) {}

  template <typename T>
  Constant *integer(auto value) {
    return llvm::ConstantInt::get(llvm::IntegerType::get(unit.getContext(), 8 * sizeof(T)),
                                  static_cast<uint64_t>(value), std::is_signed_v<T>);
  }

  template <typename T>
  Constant *record(llvm::ArrayRef<Constant *> fields) {
    Constant *value = llvm::ConstantStruct::getAnon(fields);
    if (unit.getDataLayout().getTypeAllocSize(value->getType()) != sizeof(T))
      llvm::reportFatalInternalError("the module's descriptor does not follow runtime/abi.h");
    return value;
  }

  Constant *null() {
    return llvm::ConstantPointerNull::get(llvm::PointerType::get(unit.getContext(), 0));
  }

  Constant *addressOf(Constant *value) {
    Constant *&address = addresses[value];
    if (!address)
      address = new llvm::GlobalVariable(unit, value->getType(), /*isConstant=*/true,
                                         llvm::GlobalValue::PrivateLinkage, value, "descriptor");
    return address;
  }

  template <typename T>
  Constant *array(const std::vector<T> &items) {
    llvm::SmallVector<Constant *> values;
    for (const T &item : items)
      values.push_back(write(item));
    if (values.empty())
      return null();
    return addressOf(llvm::ConstantArray::get(
        llvm::ArrayType::get(values.front()->getType(), values.size()), values));
  }

  Constant *write(int64_t value) { return integer<int64_t>(value); }

  Constant *write(llvm::StringRef text) {
    return addressOf(llvm::ConstantDataArray::getString(unit.getContext(), text));
  }

  Constant *write(MlcElementType element) {
    return record<MlcElementType>({integer<uint8_t>(element.code), integer<uint8_t>(element.bits)});
  }

  Constant *write(const ValueInfo &value) {
    return record<MlcValueInfo>(
        {write(value.name), write(value.element),
         integer<int32_t>(value.ranked ? std::ssize(value.shape) : int64_t{MLC_DYNAMIC}),
         array(value.shape), array(value.dimNames),
         value.sparse.empty() ? null() : write(value.sparse)});
  }

  Constant *write(const FunctionInfo &function) {
    return record<MlcFunctionInfo>(
        {write(function.name), unit.getFunction((functionPrefix + function.name).str()),
         integer<int32_t>(function.inputs.size()), integer<int32_t>(function.results.size()),
         array(function.inputs), array(function.results)});
  }

  Constant *write(const GlobalInfo &global) {
    return record<MlcGlobalInfo>(
        {write(global.value), array(global.initialShape), write(global.initialWeight)});
  }

  Constant *write(const KernelInfo &kernel) {
    return record<MlcKernelInfo>({write(kernel.name), write(kernel.detail)});
  }

  Constant *write(const MlcWordInfo &word) {
    return record<MlcWordInfo>({write(word.role), write(word.bytes), write(word.planes)});
  }

  Constant *write(const std::vector<MlcWordInfo> &words) {
    return record<MlcStacking>({write(std::ssize(words)), array(words)});
  }

private:
  llvm::Module &unit;
  llvm::DenseMap<Constant *, Constant *> addresses;
};

} // namespace

void defineDescriptor(llvm::Module &unit, const ModelInfo &info, uint64_t identity,
                      llvm::StringRef cpuFeatures) {
  std::vector<MlcElementType> storedElements;
  storedElements.reserve(info.globals.size());
  for (const GlobalInfo &global : info.globals)
    storedElements.push_back(global.storedElement.value_or(global.value.element));
  std::vector<std::vector<MlcWordInfo>> stackings;
  stackings.reserve(info.kernels.size());
  for (const KernelInfo &kernel : info.kernels)
    stackings.push_back(kernel.words);
  DescriptorWriter w(unit);
  Constant *value = w.record<MlcModule>(
      {w.integer<int32_t>(MLC_ABI_VERSION), w.integer<int32_t>(info.functions.size()),
       w.integer<int32_t>(info.globals.size()), w.integer<int32_t>(info.errors.size()),
       w.integer<int32_t>(info.kernels.size()), w.integer<int32_t>(info.weights.size()),
       w.integer<uint64_t>(identity), w.write(cpuFeatures), w.array(info.functions),
       w.array(info.globals), w.array(info.errors), w.array(info.kernels), w.array(storedElements),
       w.integer<int64_t>(info.labels.size()), w.array(info.labels),
       w.integer<int64_t>(info.scoreNames.size()), w.array(info.scoreNames), w.array(stackings)});
  new llvm::GlobalVariable(unit, value->getType(), /*isConstant=*/true,
                           llvm::GlobalValue::ExternalLinkage, value, descriptorName);
}

} // namespace mlc
