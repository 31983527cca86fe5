// OpenAI's transcriptions.
#include "serve/protocols/fields.h"
#include "serve/protocols/routes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace llvm;

namespace mlc::serve {
namespace {

// Takes the file out of a form, and gives the other parts as the JSON that they stand for.
Expected<json::Object> readForm(std::vector<FormPart> &form, std::string &file) {
  if (none_of(form, [](const FormPart &part) { return part.name == "file"; }))
    return refuse({.message = "file is missing from the multipart form", .field = "file"});
  json::Object fields;
  StringSet<> seen;
  for (FormPart &part : form) {
    StringRef name = part.name;
    bool isItem = name.consume_back("[]");
    if (!seen.insert(part.name).second && !isItem)
      return refuse(Status::BadRequest, excerpt(name) + " is given twice");
    if (part.name == "file") {
      file = std::move(part.content);
      continue;
    }
    if (!json::isUTF8(name) || !json::isUTF8(part.content))
      return refuse(Status::BadRequest, excerpt(name) + " is not UTF-8");
    json::Value &field = fields.try_emplace(name.str(), json::Array()).first->second;
    if (json::Array *items = field.getAsArray(); items && isItem)
      items->push_back(part.content);
    else if (items && items->empty())
      field = part.content.empty() ? json::Value(nullptr) : part.content;
    else
      return refuse(Status::BadRequest, excerpt(name) + " is given twice");
  }
  return fields;
}

Error run(Context &context, SpeechLane &lane, StringRef file,
          const std::shared_ptr<SpeechJob> &job) {
  const HasLeft &hasLeft = context.request.hasLeft;
  return lane.turnstile.pass(hasLeft, [&] {
    int32_t rate = lane.sampleRate();
    if (Error error = take<DLTensor>([&](DLTensor **out) {
                        return mlcSoundDecode(file.data(), file.size(), rate,
                                              maxRecordingSeconds * rate, out);
                      }).moveInto(job->samples))
      return blame("file", std::move(error));
    return hasLeft() ? clientLeft() : context.engine.submit(lane, job)->wait(hasLeft);
  });
}

std::string joinSegments(const SpeechJob &job) {
  std::string text;
  for (const SpeechJob::Segment &segment : job.segments)
    text += segment.text;
  return StringRef(text).trim().str();
}

json::Value describeVerbosely(const SpeechJob &job, double sampleRate) {
  json::Array segments;
  for (auto [id, segment] : enumerate(job.segments))
    segments.push_back(json::Object{
        {"id", id}, {"start", segment.start}, {"end", segment.end}, {"text", segment.text}});
  return json::Object{{"task", "transcribe"},
                      {"language", job.language},
                      {"duration", static_cast<double>(job.samples->shape[0]) / sampleRate},
                      {"text", joinSegments(job)},
                      {"segments", std::move(segments)}};
}

std::string formatTime(double seconds, char point) {
  int64_t milliseconds = std::llround(seconds * 1000);
  return formatv("{0:D2}:{1:D2}:{2:D2}{3}{4:D3}", milliseconds / 3'600'000,
                 milliseconds / 60'000 % 60, milliseconds / 1000 % 60, point, milliseconds % 1000);
}

// A line break could end a cue, and WebVTT has markup.
std::string formatCue(StringRef text, bool isVtt) {
  SmallVector<StringRef> words;
  SplitString(text, words);
  std::string cue;
  for (char byte : join(words, " "))
    if (isVtt && StringRef("&<>").contains(byte))
      cue += byte == '&' ? "&amp;" : byte == '<' ? "&lt;" : "&gt;";
    else
      cue += byte;
  return cue;
}

std::string writeSubtitles(const SpeechJob &job, bool isVtt) {
  char point = isVtt ? '.' : ',';
  std::string text = isVtt ? "WEBVTT\n\n" : "";
  for (auto [index, segment] : enumerate(job.segments))
    text += formatv("{0}\n{1} --> {2}\n{3}\n\n", index + 1, formatTime(segment.start, point),
                    formatTime(segment.end, point), formatCue(segment.text, isVtt));
  return text;
}

} // namespace

Expected<Reply> transcribe(Context &context) {
  auto job = std::make_shared<SpeechJob>();
  std::string file;
  Expected<json::Object> form = readForm(context.request.form, file);
  if (!form)
    return form.takeError();
  Document document(std::move(*form));
  Field root = document.root();
  StringRef name = root["model"].required().text().value_or("");
  job->language = root["language"].text().value_or("");
  if (!all_of(job->language, isAlpha))
    root["language"].refuse("must be a code, such as en");
  StringRef format = root["response_format"]
                         .oneOf({"json", "text", "verbose_json", "srt", "vtt"})
                         .value_or("json");
  job->timestamps = format != "json" && format != "text";
  for (const Field &unit : root["timestamp_granularities"].listOrOne(0, 2))
    unit.oneOf({"segment"});
  if (double value = 0; !to_float(root["temperature"].text().value_or("0"), value) || value != 0)
    root["temperature"].refuse("is not supported, except as 0");
  root["stream"].allowOnly({"false"});
  if (Error error = document.finish())
    return error;
  Expected<ServedModel &> model = context.queueFor(
      name, "transcribe", [](const ServedModel &served) { return served.speech != nullptr; });
  if (!model)
    return model.takeError();

  if (Error error = run(context, *model->speech, file, job))
    return error;
  if (format == "json")
    return replyWith(json::Object{{"text", joinSegments(*job)}});
  if (format == "verbose_json")
    return replyWith(describeVerbosely(*job, model->speech->sampleRate()));
  return Reply{
      .contentType = format == "vtt" ? "text/vtt; charset=utf-8" : "text/plain; charset=utf-8",
      .body = format == "text" ? joinSegments(*job) + "\n" : writeSubtitles(*job, format == "vtt")};
}

} // namespace mlc::serve
