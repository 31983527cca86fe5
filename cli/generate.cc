// `mlc generate` and `mlc chat`.
#include "cli/io/lines.h"
#include "cli/io/print.h"
#include "cli/writer.h"
#include "io/files.h"
#include "llvm/ADT/StringExtras.h"

#include <unistd.h>

using namespace llvm;

namespace mlc::cli {
namespace {

std::vector<Turn> openConversation(const GenerateFlags &flags) {
  return flags.system ? std::vector<Turn>{{"system", *flags.system}} : std::vector<Turn>();
}

// An editor's line ends, and the one that it adds to a file, are no part of the prompt.
Expected<std::string> readPrompt(StringRef path) {
  Expected<std::string> text = io::readTextFile(path);
  if (!text)
    return text;
  std::string prompt = join(split(*text, "\r\n"), "\n");
  if (prompt.ends_with('\n'))
    prompt.pop_back();
  return prompt;
}

Expected<std::vector<int64_t>> encodePrompt(const Writer &writer, const GenerateFlags &flags) {
  if (!flags.promptIds.empty())
    return flags.promptIds;
  Expected<std::string> text = flags.prompt ? *flags.prompt : readPrompt(flags.promptFile);
  if (!text)
    return text.takeError();
  if (!flags.chat)
    return writer.encode(*text);
  std::vector<Turn> turns = openConversation(flags);
  turns.push_back({"user", *text});
  return writer.encode(turns);
}

Error reply(Writer &writer, ArrayRef<int64_t> prompt, std::vector<Turn> &turns, bool warmsUp) {
  if (warmsUp)
    if (Error error = writer.warmUp(prompt))
      return error;
  Expected<Passage> passage = writer.write(prompt);
  if (!passage)
    return passage.takeError();
  if (passage->stop == MLC_STOP_MAX_TOKENS)
    errs() << "mlc: the reply was cut at " << passage->tokens.size()
           << " tokens; --max-tokens allows more\n";
  turns.push_back({"assistant", passage->text});
  return Error::success();
}

} // namespace

Error generate(const ModelFlags &model, const GenerateFlags &flags) {
  if (flags.prompt.has_value() + !flags.promptFile.empty() + !flags.promptIds.empty() != 1)
    return fail("give either --prompt, --prompt-file or --prompt-ids");
  Expected<Writer> writer = Writer::open(model, flags, usualMaxTokens);
  if (!writer)
    return writer.takeError();
  Expected<std::vector<int64_t>> prompt = encodePrompt(*writer, flags);
  if (!prompt)
    return prompt.takeError();
  if (Error error = writer->compile())
    return error;
  if (flags.warmup)
    if (Error error = writer->warmUp(*prompt))
      return error;
  Expected<Passage> passage = writer->write(*prompt);
  if (passage && passage->stop == MLC_STOP_END_TOKEN && StringRef(passage->text).trim().empty() &&
      !flags.chat && writer->hasChatTemplate())
    errs() << "mlc: the model ended at once. It has a chat template, so try --chat\n";
  return passage.takeError();
}

Error chat(const ModelFlags &model, const GenerateFlags &flags) {
  Expected<Writer> writer = Writer::open(model, flags, usualMaxReplyTokens);
  if (!writer)
    return writer.takeError();
  if (!writer->hasChatTemplate())
    return fail("the model has no chat template; `mlc generate` continues a text without one");
  Expected<io::LineReader> lines = io::LineReader::open("-", MLC_MAX_TEXT_BYTES);
  if (!lines)
    return lines.takeError();
  if (Error error = writer->compile())
    return error;
  bool isTyped = isatty(STDIN_FILENO);
  std::vector<Turn> turns = openConversation(flags);
  for (bool warmsUp = flags.warmup;;) {
    errs() << (isTyped ? "> " : "");
    std::optional<std::string> line;
    if (Error error = lines->next().moveInto(line))
      return error;
    if (!line)
      break;
    if (StringRef(*line).trim().empty())
      continue;
    turns.push_back({"user", *line});
    Expected<std::vector<int64_t>> prompt = writer->encode(turns);
    if (!prompt && isTyped) {
      errs() << "mlc: " << io::printable(toString(prompt.takeError())) << '\n';
      turns.pop_back();
      continue;
    }
    if (Error error = prompt ? reply(*writer, *prompt, turns, std::exchange(warmsUp, false))
                             : prompt.takeError())
      return error;
  }
  errs() << (isTyped ? "\n" : "");
  return Error::success();
}

} // namespace mlc::cli
