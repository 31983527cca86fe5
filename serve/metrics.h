// What the server counts, in Prometheus's text format.
#ifndef MLC_SERVE_METRICS_H
#define MLC_SERVE_METRICS_H

#include "serve/served_model.h"

#include <array>
#include <map>

namespace mlc::serve {

class Metrics {
public:
  // A client must not be able to choose the route's or the model's text, or they could be
  // countless.
  void record(llvm::StringRef route, llvm::StringRef model, Status status, double seconds);
  std::string write(llvm::ArrayRef<std::unique_ptr<ServedModel>> models, const Engine &engine);

private:
  static constexpr std::array bounds = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25,
                                        0.5,   1.0,    2.5,   5.0,  10.0,  30.0, 60.0};

  struct Requests {
    std::map<Status, int64_t> byStatus;
    // How many took no longer than each bound.
    std::array<int64_t, bounds.size()> within{};
    int64_t count = 0;
    double seconds = 0;
  };

  void writeRequests(llvm::raw_ostream &out);

  std::mutex mutex;
  // By their labels.
  std::map<std::string, Requests> requests;
};

} // namespace mlc::serve

#endif // MLC_SERVE_METRICS_H
