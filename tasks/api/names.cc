#include "io/error.h"
#include "tasks/api/boundary.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace mlc;
using namespace mlc::tasks;

static MlcStatus servePath(const char *name, char **out,
                           function_ref<Expected<std::string>()> find) {
  if (out)
    *out = nullptr;
  return serve(
      {name, out},
      [&]() -> Error {
        Expected<std::string> path = find();
        if (path && !(*out = strdup(path->c_str())))
          throw std::bad_alloc();
        return path.takeError();
      },
      MLC_INVALID_MODEL);
}

MlcStatus mlcFetchModel(const char *name, MlcProgress progress, void *user, char **path) {
  return servePath(name, path, [&] { return fetchModel(name, {progress, user}); });
}

MlcStatus mlcFindModelFile(const char *name, char **path) {
  return servePath(name, path, [&]() -> Expected<std::string> {
    Expected<std::string> local = fetchModel(name);
    if (!local || !sys::fs::is_directory(*local))
      return local;
    Expected<ModelFiles> files = Folder(*local).findModel();
    if (!files)
      return files.takeError();
    if (!files->encoder.empty() || !files->first.empty())
      return io::failure(
          "the model in {0} has several parts, so name one of its files, such as {1}", name,
          sys::path::filename(files->main));
    return files->main;
  });
}
