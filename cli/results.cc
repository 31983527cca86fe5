#include "cli/results.h"

#include "cli/failure.h"
#include "cli/io/compare.h"
#include "cli/io/labels.h"
#include "cli/io/output_file.h"
#include "cli/io/print.h"
#include "cli/io/values.h"
#include "cli/report.h"
#include "cli/sparse_io/sparse_io.h"
#include "io/files.h"

#include "llvm/ADT/StringExtras.h"

#include <filesystem>
#include <set>

namespace fs = std::filesystem;

using llvm::Error;
using llvm::Expected;

namespace mlc::cli {

Expected<io::Tensor> Result::dense() const { return sparse ? io::toDense(tensor) : tensor; }

Expected<std::vector<Result>> takeResults(const MlcSession *session, const Signature &signature) {
  std::vector<Result> results;
  for (auto [index, info] : llvm::enumerate(signature.results)) {
    Expected<io::Tensor> tensor =
        io::Tensor::copyOf(*mlcSessionResult(session, static_cast<int32_t>(index)));
    if (!tensor)
      return tensor.takeError();
    results.push_back({*tensor, info->sparse != nullptr});
  }
  return results;
}

// The FILE of "@FILE", or "-".
static Expected<std::string> parseOutput(llvm::StringRef value) {
  llvm::StringRef file = value;
  if (file != "-" && (!file.consume_front("@") || file.empty()))
    return fail("--output takes [NAME=]@FILE, not '" + value + "'");
  return file.str();
}

// One name for all the spellings of a file. Several results may go down one pipe.
static fs::path identify(llvm::StringRef file) {
  fs::path path = io::expandTilde(file);
  std::error_code error;
  if (fs::is_other(fs::status(path, error)))
    return path;
  fs::path real = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : real;
}

Error checkOutputs(const ResultFlags &flags) {
  std::set<fs::path> taken;
  for (const std::string &output : flags.outputs) {
    Expected<std::string> file = parseOutput(io::splitName(output).value);
    if (!file)
      return file.takeError();
    if (*file != "-" && !taken.insert(identify(*file)).second)
      return fail("two results would be written to '" + *file + "'");
    if (!io::isSparseOutputPath(*file))
      if (Error error = io::checkOutputPath(*file, flags.sampleRate))
        return error;
    if (Error error = io::checkWritable(*file))
      return error;
  }
  return Error::success();
}

static Expected<std::vector<std::string>> findPaths(llvm::ArrayRef<std::string> outputs,
                                                    llvm::ArrayRef<std::string> names) {
  auto values = assign(outputs, names, names.size(), "result");
  if (!values)
    return within("--output", values.takeError());
  std::vector<std::string> paths(names.size());
  for (auto [value, path] : llvm::zip_equal(*values, paths))
    if (value)
      if (Error error = parseOutput(*value).moveInto(path))
        return error;
  return paths;
}

static Expected<io::Tensor> readExpected(const std::string &value, const MlcTensorInfo &info) {
  io::ReadOptions options;
  options.wanted = specOf(info);
  if (info.sparse)
    if (Error error = io::denseSpecOf(info.sparse).moveInto(options.wanted))
      return error;
  return io::isSparseFile(value) ? io::readSparseFileAsDense(value, options)
                                 : io::readValue(value, options);
}

Expected<ResultHandler> ResultHandler::create(const ResultFlags &flags,
                                              const Signature &signature) {
  ResultHandler handler;
  handler.flags = flags;
  handler.names = namesOf(signature.results);
  if (Error error = findPaths(flags.outputs, handler.names).moveInto(handler.paths))
    return error;

  auto values = assign(flags.expected, handler.names, handler.names.size(), "result");
  if (!values)
    return within("--expected-output", values.takeError());
  for (auto [info, value] : llvm::zip_equal(signature.results, *values)) {
    std::optional<io::Tensor> &expected = handler.expected.emplace_back();
    if (value)
      if (Error error = readExpected(*value, *info).moveInto(expected))
        return within("expected result '" + llvm::Twine(info->name) + "'", std::move(error));
  }

  // A classifier with labels of its own gives its class first, and then its scores.
  auto scores = llvm::find_if(signature.results, [&](const MlcTensorInfo *info) {
    return io::isFloat(info->dtype) && info->rank > 0 &&
           info->shape[info->rank - 1] == std::ssize(signature.scoreNames);
  });
  if (!signature.scoreNames.empty() && scores != signature.results.end()) {
    handler.ranked = scores - signature.results.begin();
    handler.labels = signature.scoreNames;
  }
  if (!flags.labels.empty()) {
    if (Error error = io::readLabels(flags.labels).moveInto(handler.labels))
      return error;
    handler.flags.top = flags.top ? flags.top : 5;
  }
  return handler;
}

static Error write(const std::string &path, const std::string &name, const Result &result,
                   int sampleRate) {
  if (io::isSparseOutputPath(path))
    return result.sparse ? io::writeSparseFile(path, result.tensor)
                         : io::writeDenseAsSparseFile(path, result.tensor);
  Expected<io::Tensor> dense = result.dense();
  return dense ? io::writeTensor(path, *dense, name, sampleRate) : dense.takeError();
}

Expected<std::string> ResultHandler::format(const std::string &name, const Result &result) const {
  if (result.sparse && !flags.json) {
    Expected<std::string> text = io::formatSparse(result.tensor);
    return text ? lineText(name) + "=" + *text : std::move(text);
  }
  Expected<io::Tensor> dense = result.dense();
  if (!dense)
    return dense.takeError();
  return flags.json ? io::formatJson(name, *dense)
                    : lineText(name) + "=" + io::formatTensor(*dense);
}

Error ResultHandler::emit(llvm::ArrayRef<Result> results) const {
  for (auto [path, name, result] : llvm::zip_equal(paths, names, results))
    if (!path.empty())
      if (Error error = write(path, name, result, flags.sampleRate))
        return error;
  if (llvm::is_contained(paths, "-"))
    return Error::success();

  if (flags.top > 0 && !results.empty()) {
    Expected<io::Tensor> scores = results[ranked].dense();
    Expected<std::string> text =
        scores ? io::formatTop(*scores, flags.top, labels) : scores.takeError();
    if (!text)
      return text.takeError();
    llvm::outs() << llvm::StringRef(*text).rtrim('\n') << '\n';
    return Error::success();
  }

  std::vector<std::string> texts;
  for (auto [path, name, result] : llvm::zip_equal(paths, names, results))
    if (path.empty())
      if (Error error = format(name, result).moveInto(texts.emplace_back()))
        return error;
  if (flags.json)
    llvm::outs() << "{\"results\":[" << llvm::join(texts, ",") << "]}\n";
  else if (!texts.empty())
    llvm::outs() << llvm::join(texts, "\n") << '\n';
  return Error::success();
}

Error ResultHandler::compare(llvm::ArrayRef<Result> results) const {
  std::vector<std::string> differences;
  for (auto [name, result, wanted] : llvm::zip_equal(names, results, expected)) {
    if (!wanted)
      continue;
    Expected<io::Tensor> dense = result.dense();
    if (!dense)
      return dense.takeError();
    if (std::optional<std::string> difference = io::findDifference(*dense, *wanted))
      differences.push_back("result '" + name + "' is not the expected one: " + *difference);
  }
  return differences.empty() ? Error::success()
                             : fail(llvm::join(differences, "\n"), Exit::Differs);
}

} // namespace mlc::cli
