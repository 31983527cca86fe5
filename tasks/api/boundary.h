// What every function of mlc_tasks.h does on its way in and out.
#ifndef MLC_TASKS_API_BOUNDARY_H
#define MLC_TASKS_API_BOUNDARY_H

#include "io/tensor.h"
#include "tasks/hub/fetch.h"
#include "tasks/mlc_tasks.h"
#include "tasks/models/folder.h"
#include "tasks/models/text_setup.h"
#include "tasks/support/failure.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace mlc::tasks {

// Does the work unless one of the `required` pointers is null, and records why it failed. An error
// that has no status gets `blame`.
MlcStatus serve(std::initializer_list<const void *> required,
                llvm::function_ref<llvm::Error()> work, MlcStatus blame = MLC_INVALID_ARGUMENT);

// Hands an object or a tensor to the caller, who gets null if `make` fails.
template <typename Object, typename Make>
MlcStatus serveObject(std::initializer_list<const void *> required, Object **out, const Make &make,
                      MlcStatus blame = MLC_INVALID_ARGUMENT) {
  if (!out)
    return serve({out}, nullptr);
  *out = nullptr;
  return serve(
      required,
      [&]() -> llvm::Error {
        auto made = make();
        if (!made)
          return made.takeError();
        *out = new Object{std::move(*made)};
        return llvm::Error::success();
      },
      blame);
}
MlcStatus serveTensor(std::initializer_list<const void *> required, DLTensor **out,
                      llvm::function_ref<llvm::Expected<io::Tensor>()> make);

// The same for an object that `load` makes of the named model's folder.
template <typename Object, typename Load>
MlcStatus serveLoaded(const char *name, Object **out, const Load &load) {
  return serveObject(
      {name}, out,
      [&]() -> decltype(load(std::declval<Folder>())) {
        llvm::Expected<std::string> path = fetchModel(name);
        if (!path)
          return path.takeError();
        return load(Folder(*path));
      },
      MLC_INVALID_MODEL);
}

// For `required`: an array may be null if it is empty, and its count must not be negative.
inline const void *arrayOf(const void *data, int64_t count) {
  return count == 0 ? "" : count < 0 ? nullptr : data;
}

inline llvm::StringRef view(MlcText text) {
  return text.data ? llvm::StringRef(text.data, text.size) : "";
}
std::vector<llvm::StringRef> view(const MlcText *texts, int64_t count);

// Of `shape`, whose elements are `values`.
llvm::Expected<io::Tensor> createFloats(llvm::ArrayRef<int64_t> shape,
                                        llvm::ArrayRef<float> values);
// Two rows: the ids and their types.
llvm::Expected<io::Tensor> createTokens(llvm::Expected<Encoding> encoding);

} // namespace mlc::tasks

struct MlcTokenizer {
  std::shared_ptr<const mlc::tasks::TextSetup> setup;
};

#endif // MLC_TASKS_API_BOUNDARY_H
