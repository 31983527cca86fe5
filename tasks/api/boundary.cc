#include "tasks/api/boundary.h"

#include "tasks/models/calls.h"

using namespace llvm;

namespace mlc::tasks {
namespace {

thread_local std::string lastError;
thread_local int64_t failedInput = -1;

// One block holds the description, the sizes and the elements.
DLTensor *copyOut(const io::Tensor &tensor) {
  constexpr size_t alignment = 64;
  size_t head = alignTo(sizeof(DLTensor) + 2 * tensor.rank() * sizeof(int64_t), alignment);
  auto *block = static_cast<char *>(
      std::aligned_alloc(alignment, head + alignTo(tensor.byteSize(), alignment)));
  if (!block)
    throw std::bad_alloc();
  auto *result = new (block) DLTensor(tensor.view());
  auto *sizes = reinterpret_cast<int64_t *>(result + 1);
  std::copy_n(result->strides, result->ndim, std::copy_n(result->shape, result->ndim, sizes));
  result->shape = sizes;
  result->strides = sizes + result->ndim;
  result->data = block + head;
  copy(tensor.bytes(), block + head);
  return result;
}

} // namespace

MlcStatus serve(std::initializer_list<const void *> required, function_ref<Error()> work,
                MlcStatus blame) {
  try {
    Error error = is_contained(required, nullptr)
                      ? fail(MLC_INVALID_ARGUMENT, "an argument is null, or a count is negative")
                      : work();
    if (!error)
      return MLC_OK;
    Failure failure = describeFailure(std::move(error), blame);
    lastError = std::move(failure.text);
    failedInput = failure.input;
    return failure.status;
  } catch (const std::bad_alloc &) {
    // Short enough to need no memory.
    lastError = "out of memory";
    failedInput = -1;
    return MLC_OUT_OF_MEMORY;
  }
}

MlcStatus serveTensor(std::initializer_list<const void *> required, DLTensor **out,
                      function_ref<Expected<io::Tensor>()> make) {
  if (!out)
    return serve({out}, nullptr);
  *out = nullptr;
  return serve(required, [&]() -> Error {
    Expected<io::Tensor> tensor = make();
    if (tensor)
      *out = copyOut(*tensor);
    return tensor.takeError();
  });
}

std::vector<StringRef> view(const MlcText *texts, int64_t count) {
  std::vector<StringRef> views;
  for (MlcText text : ArrayRef(texts, count))
    views.push_back(view(text));
  return views;
}

Expected<io::Tensor> createFloats(ArrayRef<int64_t> shape, ArrayRef<float> values) {
  return io::Tensor::fromBytes(
      io::f32Type, shape,
      {reinterpret_cast<const char *>(values.data()), values.size() * sizeof(float)});
}

Expected<io::Tensor> createTokens(Expected<Encoding> encoding) {
  if (!encoding)
    return encoding.takeError();
  append_range(encoding->ids, encoding->types);
  return createIntegers({2, std::ssize(encoding->types)}, encoding->ids);
}

} // namespace mlc::tasks

const char *mlcTaskLastError() { return mlc::tasks::lastError.c_str(); }

int64_t mlcTaskFailedInput() { return mlc::tasks::failedInput; }

void mlcTaskFree(void *block) { std::free(block); }
