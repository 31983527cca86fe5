#include "serve/metrics.h"

#include "llvm/Support/FormatVariadic.h"

#include <fstream>
#include <unistd.h>

using namespace llvm;

namespace mlc::serve {
namespace {

std::string label(StringRef name, StringRef value) {
  std::string text = name.str() + "=\"";
  for (char byte : value)
    text += byte == '\n'   ? "\\n"
            : byte == '"'  ? "\\\""
            : byte == '\\' ? "\\\\"
                           : StringRef(&byte, 1);
  return text + '"';
}

void introduce(raw_ostream &out, StringRef name, StringRef type, StringRef help) {
  out << formatv("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
}

void sample(raw_ostream &out, const Twine &name, const Twine &labels, const Twine &value) {
  out << name << '{' << labels << "} " << value << '\n';
}

std::string format(double value) { return io::formatFloat(value, io::f64Type); }

int64_t countResidentBytes() {
  int64_t pagesInAll = 0, residentPages = 0;
  std::ifstream("/proc/self/statm") >> pagesInAll >> residentPages;
  return residentPages * getpagesize();
}

} // namespace

void Metrics::record(StringRef route, StringRef model, Status status, double seconds) {
  std::string labels = label("route", route) + "," + label("model", model);
  std::scoped_lock lock(mutex);
  Requests &alike = requests[labels];
  ++alike.byStatus[status];
  ++alike.count;
  alike.seconds += seconds;
  for (auto [bound, within] : zip_equal(bounds, alike.within))
    within += seconds <= bound;
}

void Metrics::writeRequests(raw_ostream &out) {
  std::scoped_lock lock(mutex);
  StringRef total = "mlc_requests_total", duration = "mlc_request_duration_seconds";
  introduce(out, total, "counter", "Requests that have ended. Status 499 is a client that left.");
  for (const auto &[labels, alike] : requests)
    for (auto [status, count] : alike.byStatus)
      sample(out, total, labels + "," + label("status", std::to_string(to_underlying(status))),
             Twine(count));
  introduce(out, duration, "histogram", "From a request's headers to the end of its answer.");
  for (const auto &[labels, alike] : requests) {
    for (auto [bound, within] : zip_equal(bounds, alike.within))
      sample(out, duration + "_bucket", labels + "," + label("le", format(bound)), Twine(within));
    sample(out, duration + "_bucket", labels + "," + label("le", "+Inf"), Twine(alike.count));
    sample(out, duration + "_sum", labels, format(alike.seconds));
    sample(out, duration + "_count", labels, Twine(alike.count));
  }
}

std::string Metrics::write(ArrayRef<std::unique_ptr<ServedModel>> models, const Engine &engine) {
  std::string text;
  raw_string_ostream out(text);
  writeRequests(out);
  auto writeEach = [&](StringRef name, StringRef type, StringRef help,
                       function_ref<int64_t(const ServedModel &)> count) {
    introduce(out, name, type, help);
    for (const std::unique_ptr<ServedModel> &model : models)
      sample(out, name, label("model", model->name), Twine(count(*model)));
  };
  writeEach("mlc_unfinished_requests", "gauge", "Requests that are running or waiting to.",
            std::mem_fn(&ServedModel::unfinishedRequests));
  writeEach("mlc_prompt_tokens_total", "counter", "Tokens in the inputs of answered requests.",
            std::mem_fn(&ServedModel::promptTokens));
  writeEach("mlc_cached_tokens_total", "counter", "Those of them that were not read again.",
            std::mem_fn(&ServedModel::cachedTokens));
  writeEach("mlc_generated_tokens_total", "counter", "Tokens in the answers.",
            std::mem_fn(&ServedModel::generatedTokens));
  introduce(out, "mlc_busy_seconds_total", "counter", "Time in which some model was running.");
  out << "mlc_busy_seconds_total "
      << format(std::chrono::duration<double>(engine.busyTime()).count()) << '\n';
  introduce(out, "process_resident_memory_bytes", "gauge", "Memory that the process has in RAM.");
  out << "process_resident_memory_bytes " << countResidentBytes() << '\n';
  return text;
}

} // namespace mlc::serve
