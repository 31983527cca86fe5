// `mlc embed`, `rerank` and `classify`, which give a row of numbers for each of any number of
// inputs.
#include "cli/io/labels.h"
#include "cli/io/print.h"
#include "cli/io/row_file.h"
#include "cli/load_task.h"
#include "cli/progress.h"
#include "cli/report.h"
#include "cli/stopwatch.h"
#include "cli/task_commands.h"
#include "cli/task_results.h"
#include "cli/text_source.h"
#include "io/files.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace mlc::cli {
namespace {

// With --json, an object whose one list is printed as it grows. Otherwise lines.
class Report {
public:
  Report(const TaskFlags &flags, StringRef field) : isJson(flags.json), field(field) {}

  void add(function_ref<std::string()> asJson, function_ref<std::string()> asLines) {
    progress.wipe();
    if (isJson)
      outs() << (std::exchange(started, true) ? "," : opening()) << asJson();
    else
      outs() << asLines() << '\n';
  }

  void finish() const {
    if (!isJson)
      return;
    outs() << (field.empty() ? "{" : (started ? "" : opening()) + "],")
           << formatv(R"("compile_ms":{0:f3},"run_ms":{1:f3}})", compileMilliseconds,
                      runMilliseconds)
           << '\n';
  }

  Progress progress;
  double compileMilliseconds = 0, runMilliseconds = 0;

private:
  std::string opening() const { return "{\"" + field.str() + "\":["; }

  bool isJson;
  StringRef field;
  bool started = false;
};

using Job = function_ref<MlcStatus(MlcEncoder *, const MlcText *, int64_t, DLTensor **)>;
using WindowSink =
    function_ref<Error(const MlcEncoder *, ArrayRef<std::string>, const io::Tensor &)>;

Expected<io::Tensor> runWindow(MlcEncoder *encoder, Job job, ArrayRef<std::string> texts,
                               const TextSource &source) {
  auto views = map_to_vector(texts, [](const std::string &text) { return textOf(text); });
  MlcStatus status = MLC_OK;
  Expected<io::Tensor> rows = takeTensor(
      [&](DLTensor **out) { return status = job(encoder, views.data(), std::ssize(views), out); });
  if (status == MLC_OK || mlcTaskFailedInput() < 0)
    return rows;
  Failure failure = describeFailure(rows.takeError());
  return fail(source.describe(mlcTaskFailedInput()) + ": " + failure.text +
                  (status == MLC_TOO_LONG ? "; --truncate cuts it" : ""),
              failure.exit);
}

// The sink gets at least one window, which may be empty.
Error streamTexts(const ModelFlags &model, const ScoreFlags &flags, Report &report, Job job,
                  WindowSink sink) {
  Expected<TextSource> source = TextSource::open(flags);
  if (!source)
    return source.takeError();
  auto loaded = timed(report.compileMilliseconds,
                      [&] { return loadTask<MlcEncoder>(model, mlcEncoderLoad); });
  if (!loaded)
    return loaded.takeError();
  MlcEncoder *encoder = loaded->get();
  mlcEncoderSetTruncation(encoder, flags.truncate);
  auto show = [&](int64_t done) {
    report.progress.show(Twine(source->countBefore() + done) + " texts");
  };
  mlcEncoderSetProgress(
      encoder,
      [](void *user, const char *, int64_t done, int64_t) {
        (*static_cast<decltype(show) *>(user))(done);
        return true;
      },
      &show);
  for (bool isFirst = true;; isFirst = false) {
    auto texts = timed(report.runMilliseconds, [&] { return source->nextWindow(); });
    if (!texts || (texts->empty() && !isFirst))
      return texts.takeError();
    auto run = [&] { return runWindow(encoder, job, *texts, *source); };
    if (flags.warmup && isFirst)
      if (Error error = run().takeError())
        return error;
    Expected<io::Tensor> rows = timed(report.runMilliseconds, run);
    if (Error error = rows ? sink(encoder, *texts, *rows) : rows.takeError())
      return error;
    if (Error error = flushOutput())
      return error;
  }
}

std::string formatRow(const io::Tensor &row, StringRef separator) {
  return join(map_range(seq(row.elementCount()),
                        [&](int64_t index) { return io::formatElement(row, index); }),
              separator);
}

void addClasses(Report &report, StringRef input, const io::Tensor &scores, int64_t top,
                function_ref<const char *(int64_t)> findLabel) {
  SmallVector<int64_t> best = io::findHighest(scores, top);
  auto labelOf = [&](int64_t index) {
    return findLabel(index) ? findLabel(index) : "LABEL_" + std::to_string(index);
  };
  report.add(
      [&] {
        return "[" +
               join(map_range(best,
                              [&](int64_t index) {
                                return formatv(R"({{"label":{0},"score":{1}})",
                                               jsonText(labelOf(index)),
                                               io::formatElement(scores, index))
                                    .str();
                              }),
                    ",") +
               "]";
      },
      [&] {
        std::string lines = lineText(input);
        for (int64_t index : best)
          lines += formatv("\n{0,8:f4}  {1}", scores.number(index), lineText(labelOf(index)));
        return lines;
      });
}

Expected<io::Tensor> classifyPicture(MlcPictureClassifier *classifier, StringRef path, bool warmsUp,
                                     double &milliseconds) {
  auto file = timed(milliseconds, [&] { return io::readFile(path); });
  if (!file)
    return file.takeError();
  auto run = [&] {
    return takeTensor([&](DLTensor **out) {
      return mlcPictureClassifierRun(classifier, (*file)->getBufferStart(),
                                     (*file)->getBufferSize(), out);
    });
  };
  if (warmsUp)
    consumeError(run().takeError());
  Expected<io::Tensor> scores = timed(milliseconds, run);
  return scores ? std::move(scores) : within(path, scores.takeError());
}

Error classifyPictures(const ModelFlags &model, const ScoreFlags &flags, Report &report) {
  auto loaded = timed(report.compileMilliseconds, [&] {
    return loadTask<MlcPictureClassifier>(model, mlcPictureClassifierLoad);
  });
  if (!loaded)
    return loaded.takeError();
  MlcPictureClassifier *classifier = loaded->get();
  for (auto [index, path] : enumerate(flags.pictures)) {
    Expected<io::Tensor> scores =
        classifyPicture(classifier, path, flags.warmup && index == 0, report.runMilliseconds);
    if (!scores)
      return scores.takeError();
    addClasses(report, path, *scores, flags.top,
               [&](int64_t id) { return mlcPictureClassifierLabel(classifier, id); });
    if (Error error = flushOutput())
      return error;
    if (!outs().is_displayed())
      report.progress.show(formatv("{0} of {1} pictures", index + 1, flags.pictures.size()));
  }
  return Error::success();
}

Error finishIf(Error error, Report &report) {
  report.progress.wipe();
  if (!error)
    report.finish();
  return error;
}

} // namespace

Error embed(const ModelFlags &model, const ScoreFlags &flags) {
  std::optional<io::RowFile> file;
  if (StringRef path = flags.output; !path.empty()) {
    if (path != "-" && (!path.consume_front("@") || path.empty()))
      return fail("--output takes @FILE, not '" + flags.output + "'");
    if (path == "-" && flags.json)
      return fail("--json and --output cannot both go to standard output");
    if (Error error = io::RowFile::create(path).moveInto(file))
      return error;
  }
  Report report(flags, file ? "" : "embeddings");
  Error error =
      streamTexts(model, flags, report, mlcEncoderEmbed,
                  [&](const MlcEncoder *, ArrayRef<std::string> texts, const io::Tensor &rows) {
                    for (int64_t index = 0; !file && index < std::ssize(texts); ++index)
                      report.add([&] { return "[" + formatRow(rows.slice(index), ",") + "]"; },
                                 [&] { return formatRow(rows.slice(index), " "); });
                    return file ? file->append(rows) : Error::success();
                  });
  return finishIf(error || !file ? std::move(error) : file->commit(), report);
}

Error rerank(const ModelFlags &model, const ScoreFlags &flags) {
  Report report(flags, "scores");
  auto job = [&](MlcEncoder *encoder, const MlcText *texts, int64_t count, DLTensor **out) {
    return mlcEncoderRerank(encoder, textOf(flags.query), texts, count, out);
  };
  auto print = [&](const MlcEncoder *, ArrayRef<std::string> texts, const io::Tensor &scores) {
    for (int64_t index = 0; index < std::ssize(texts); ++index)
      report.add(
          [&] { return io::formatElement(scores, index); },
          [&] {
            return formatv("{0:f4}\t{1}", scores.number(index), lineText(texts[index])).str();
          });
    return Error::success();
  };
  return finishIf(streamTexts(model, flags, report, job, print), report);
}

Error classify(const ModelFlags &model, const ScoreFlags &flags) {
  if (flags.pictures.empty() == (flags.texts.empty() && flags.textFile.empty()))
    return fail("give either pictures, --text or --text-file");
  Report report(flags, "results");
  if (!flags.pictures.empty())
    return finishIf(classifyPictures(model, flags, report), report);
  auto print = [&](const MlcEncoder *encoder, ArrayRef<std::string> texts,
                   const io::Tensor &scores) {
    for (int64_t index = 0; index < std::ssize(texts); ++index)
      addClasses(report, texts[index], scores.slice(index), flags.top,
                 [&](int64_t id) { return mlcEncoderLabel(encoder, id); });
    return Error::success();
  };
  return finishIf(streamTexts(model, flags, report, mlcEncoderClassify, print), report);
}

} // namespace mlc::cli
