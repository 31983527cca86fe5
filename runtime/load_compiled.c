// Loading for the library that has no compiler.
#include "runtime/compiled_file.h"
#include "runtime/error.h"

#include <stddef.h>

MlcStatus mlcModelLoad(const char *path, const MlcOptions *options, MlcModel **model) {
  MLC_REQUIRE(model);
  *model = NULL;
  MLC_REQUIRE(path);
  return mlcLoadCompiled(path, options, NULL, model);
}

MlcStatus mlcModelLoadFromMemory(const void *bytes, size_t size, const char *name,
                                 const MlcOptions *options, MlcModel **model) {
  MLC_REQUIRE(model);
  *model = NULL;
  MLC_REQUIRE(bytes);
  MLC_REQUIRE(name);
  return mlcLoadCompiledBytes((MlcBytes){bytes, (int64_t)size}, name, options, model);
}
