// `mlc transcribe`.
#include "cli/load_task.h"
#include "cli/progress.h"
#include "cli/report.h"
#include "cli/stopwatch.h"
#include "cli/task_commands.h"
#include "cli/task_results.h"
#include "io/files.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace llvm;

namespace mlc::cli {
namespace {

// "01:02.50", or with hours "1:01:02.50".
std::string formatTime(double seconds) {
  int64_t hundredths = std::llround(100 * seconds), minutes = hundredths / 6000;
  std::string hours = minutes >= 60 ? std::to_string(minutes / 60) + ":" : "";
  return formatv("{0}{1:d2}:{2:d2}.{3:d2}", hours, minutes % 60, hundredths / 100 % 60,
                 hundredths % 100);
}

// Returns the milliseconds that it took, without those in `take`.
Expected<double> run(MlcTranscriber *transcriber, const TranscribeFlags &flags,
                     const DLTensor &samples, function_ref<Error(const MlcSegment &)> take) {
  Progress progress;
  double milliseconds = 0;
  double seconds = static_cast<double>(samples.shape[0]) / mlcTranscriberSampleRate(transcriber);
  if (Error error = checkTask(timed(milliseconds, [&] {
        return mlcTranscriberStart(transcriber, static_cast<const float *>(samples.data),
                                   samples.shape[0], flags.language.c_str(), flags.timestamps);
      })))
    return error;
  for (const MlcSegment *segment = nullptr;;) {
    if (Error error = checkTask(
            timed(milliseconds, [&] { return mlcTranscriberNext(transcriber, &segment); })))
      return error;
    if (!segment)
      return milliseconds;
    if (Error error = take(*segment))
      return error;
    if (flags.json || !outs().is_displayed())
      progress.show(formatTime(segment->end) + " of " + formatTime(seconds));
  }
}

} // namespace

Error transcribe(const ModelFlags &model, const TranscribeFlags &flags) {
  if (std::error_code code =
          sys::fs::access(io::expandTilde(flags.recording), sys::fs::AccessMode::Exist);
      code && flags.recording != "-")
    return fail("cannot read " + flags.recording + ": " + code.message());
  double compileMilliseconds = 0;
  auto loaded = timed(compileMilliseconds,
                      [&] { return loadTask<MlcTranscriber>(model, mlcTranscriberLoad); });
  if (!loaded)
    return loaded.takeError();
  MlcTranscriber *transcriber = loaded->get();
  double readMilliseconds = 0;
  Expected<Owned<DLTensor>> samples = take<DLTensor>([&](DLTensor **out) {
    Stopwatch stopwatch(readMilliseconds);
    return mlcSoundRead(io::expandTilde(flags.recording).c_str(),
                        mlcTranscriberSampleRate(transcriber), out);
  });
  if (!samples)
    return within(flags.recording, samples.takeError());
  if (flags.warmup)
    if (Error error = run(transcriber, flags, **samples, [](const MlcSegment &) {
                        return Error::success();
                      }).takeError())
      return error;
  std::string text;
  json::Array segments;
  Expected<double> runMilliseconds =
      run(transcriber, flags, **samples, [&](const MlcSegment &segment) {
        StringRef words = viewOf(segment.text);
        text += words;
        segments.push_back(json::Object{
            {"start", segment.start}, {"end", segment.end}, {"text", words.trim().str()}});
        if (!flags.json)
          outs() << formatv("[{0} --> {1}] {2}\n", formatTime(segment.start),
                            formatTime(segment.end), lineText(words.trim()));
        return flushOutput();
      });
  if (runMilliseconds && flags.json)
    outs() << json::Object{{"text", StringRef(text).trim()},
                           {"segments", std::move(segments)},
                           {"language", mlcTranscriberLanguage(transcriber)},
                           {"compile_ms", compileMilliseconds},
                           {"run_ms", readMilliseconds + *runMilliseconds}}
           << '\n';
  return runMilliseconds.takeError();
}

} // namespace mlc::cli
