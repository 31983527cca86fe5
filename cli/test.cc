#include "cli/commands.h"
#include "cli/report.h"

#include "llvm/Support/FormatVariadic.h"

#include <filesystem>

using llvm::Error;
using llvm::Expected;
namespace fs = std::filesystem;

namespace mlc::cli {
namespace {

bool isPresent(const fs::path &path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

// In natural order, so that test_data_set_10 follows test_data_set_9.
std::vector<fs::path> foldersIn(const fs::path &folder) {
  std::vector<fs::path> folders;
  std::error_code error, ignored;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error))
    if (entry->is_directory(ignored))
      folders.push_back(entry->path());
  llvm::sort(folders, [](const fs::path &a, const fs::path &b) {
    return llvm::StringRef(a.native()).compare_numeric(b.native()) < 0;
  });
  return folders;
}

// "@input_0.pb", "@input_1.pb" and so on.
std::vector<std::string> valuesIn(const fs::path &dataSet, const std::string &kind) {
  std::vector<std::string> values;
  for (fs::path file;
       isPresent(file = dataSet / (kind + "_" + std::to_string(values.size()) + ".pb"));)
    values.push_back("@" + file.native());
  return values;
}

// `workload` is kept from one data set to the next.
Error testDataSet(const ModelFlags &model, const fs::path &dataSet,
                  std::optional<Workload> &workload) {
  InputReader reader({.values = valuesIn(dataSet, "input")});
  if (workload && !workload->specialized) {
    if (Error error = reader.read(*workload, model.path))
      return error;
  } else {
    Expected<Workload> loaded = reader.load(model);
    if (!loaded)
      return loaded.takeError();
    workload.emplace(std::move(*loaded));
  }
  ResultFlags flags{.expected = valuesIn(dataSet, "output")};
  if (flags.expected.empty())
    return fail("there is no output_0.pb to compare with");
  Expected<ResultHandler> handler = ResultHandler::create(flags, workload->signature);
  if (!handler)
    return handler.takeError();
  if (Error error = workload->checkInputs())
    return error;
  Expected<Session> session = workload->startSession();
  if (!session)
    return session.takeError();
  if (Error error = workload->call(session->get(), workload->views()))
    return error;
  Expected<std::vector<Result>> results = takeResults(session->get(), workload->signature);
  return results ? handler->compare(*results) : results.takeError();
}

Error testFolder(ModelFlags model, const fs::path &folder) {
  model.path = folder / "model.onnx";
  std::optional<Workload> workload;
  for (const fs::path &dataSet : foldersIn(folder)) {
    std::string name = dataSet.filename();
    if (name.starts_with("test_data_set_"))
      if (Error error = testDataSet(model, dataSet, workload))
        return within(name, std::move(error));
  }
  return workload ? Error::success() : fail("there is no test_data_set_N beside model.onnx");
}

} // namespace

Error test(const ModelFlags &model, llvm::ArrayRef<std::string> folders) {
  auto isTest = [](const fs::path &folder) { return isPresent(folder / "model.onnx"); };
  std::vector<fs::path> tests;
  for (const std::string &folder : folders) {
    size_t before = tests.size();
    llvm::copy_if(isTest(folder) ? std::vector<fs::path>{folder} : foldersIn(folder),
                  std::back_inserter(tests), isTest);
    if (tests.size() == before)
      return fail("there is no model.onnx in '" + folder + "', nor in a folder inside it");
  }

  Exit worst = Exit::Success;
  size_t failed = 0;
  for (const fs::path &folder : tests) {
    if (Error error = testFolder(model, folder)) {
      Failure failure = describeFailure(std::move(error));
      llvm::outs() << "FAIL " << lineText(folder.native() + ": " + failure.text) << '\n';
      worst = std::max(worst, failure.exit);
      ++failed;
    } else {
      llvm::outs() << "PASS " << lineText(folder.native()) << '\n';
    }
    llvm::outs().flush();
  }
  llvm::outs() << tests.size() - failed << " passed, " << failed << " failed\n";
  return failed ? fail(llvm::formatv("{0} of {1} tests failed", failed, tests.size()), worst)
                : Error::success();
}

} // namespace mlc::cli
