// A model with weights in a file of their own, and a cache to go with it.
#ifndef MLC_TESTS_LIBRARY_GUEST_LOOKUP_H
#define MLC_TESTS_LIBRARY_GUEST_LOOKUP_H

#include "tests/library/models.h"
#include "tests/runtime/guest/host.h"

#include <functional>

namespace mlc::test {

// It looks up rows in a table, which needs no packing, and multiplies them by a matrix, which does.
class Lookup {
public:
  Lookup();
  Lookup(const Lookup &) = delete;
  Lookup &operator=(const Lookup &) = delete;
  ~Lookup() { std::filesystem::remove_all(folder); }

protected:
  static bool answersRightly(const Session &session);
  static bool answersRightly(const Model &model) {
    return answersRightly(createSession(model.get()));
  }

  // Leaves the model null if it fails.
  MlcStatus tryLoad(Model &model) const;
  Model load() const { return test::load(path, options); }
  void useCache() const { require(mlcOptionsSetCache(options.get(), true)); }

  std::filesystem::path folder = makeFolder(), path = folder / "model.onnxtxt",
                        weights = folder / "weights", compiled = folder / "model.so";
  Options options = createOptions();
  // The progress callback.
  std::function<void(const std::string &stage)> onStage = [](const std::string &) {};
};

} // namespace mlc::test

#endif // MLC_TESTS_LIBRARY_GUEST_LOOKUP_H
