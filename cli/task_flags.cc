// The flags of the commands that do a whole job.
#include "cli/flags.h"
#include "cli/task_commands.h"

namespace mlc::cli {
namespace {

void addTexts(CLI::App &command, ScoreFlags &flags) {
  addList(command, "--text", "TEXT", "A text; repeat it for more", flags.texts);
  addFile(command, "--text-file", "A file of one text a line; - is standard input", flags.textFile);
  command.add_flag("--truncate", flags.truncate, "Cut a text that is too long for the model");
}

void addEmbed(CLI::App &command, ScoreFlags &flags) {
  addTexts(command, flags);
  addFile(command, "--output", "Write the vectors to a file, a row for each text", flags.output)
      ->type_name("@FILE.npy");
}

void addRerank(CLI::App &command, ScoreFlags &flags) {
  command.add_option("--query", flags.query, "What the texts should answer")
      ->type_name("TEXT")
      ->required();
  addTexts(command, flags);
}

void addClassify(CLI::App &command, ScoreFlags &flags) {
  addList(command, "PICTURE", "", "JPEG or PNG files", flags.pictures)
      ->expected(0, -1)
      ->allow_extra_args();
  addTexts(command, flags);
  addNumber(command, "--top", "Give the N likeliest classes (default: 5)", flags.top, 1);
}

CLI::Option *addText(CLI::App &command, const std::string &name, const std::string &help,
                     std::optional<std::string> &text) {
  return command.add_option(name, help)->type_name("TEXT")->each([&](const std::string &given) {
    text = given;
  });
}

void addSampling(CLI::App &command, GenerateFlags &flags, const std::string &usualTokens) {
  addNumber(command, "--max-tokens", "The most tokens to add (default: " + usualTokens + ")",
            flags.maxTokens, 1);
  addReal(command, "--temperature", "Sample at this temperature (default: 0, the likeliest token)",
          flags.temperature, 0, 1000);
  addNumber(command, "--top-k", "Sample among the N likeliest tokens (default: 0, all)", flags.topK,
            0);
  addReal(command, "--top-p", "Sample among the likeliest tokens with this much probability",
          flags.topP, 0, 1);
  addReal(command, "--repetition-penalty", "Above 1, make tokens less likely to come again",
          flags.repetitionPenalty, 0, 1000);
  addList(command, "--stop", "TEXT", "End before this text; repeat it for more", flags.stops);
  addNumber(command, "--seed", "Make sampling repeatable", flags.seed, 0, INT64_MAX);
}

void addGenerate(CLI::App &command, GenerateFlags &flags) {
  addText(command, "--prompt", "The text to continue", flags.prompt);
  addFile(command, "--prompt-file", "The same from a file; - is standard input", flags.promptFile);
  CLI::Option *ids =
      command.add_option("--prompt-ids", "The same as token ids")
          ->type_name("1,2,3")
          ->each([&](const std::string &text) {
            if (!parseIntegers(text, flags.promptIds))
              throw CLI::ValidationError("'" + text + "' is not a list of ids, such as 1,2,3");
          });
  CLI::Option *chat =
      command.add_flag("--chat", flags.chat, "Reply to the prompt, in the model's chat template")
          ->excludes(ids);
  addText(command, "--system", "The system's message, which comes first", flags.system)
      ->needs(chat);
  addSampling(command, flags, std::to_string(usualMaxTokens));
}

void addChat(CLI::App &command, GenerateFlags &flags) {
  flags.chat = true;
  addText(command, "--system", "The system's message, which comes first", flags.system);
  addSampling(command, flags, std::to_string(usualMaxReplyTokens));
}

void addTranscribe(CLI::App &command, TranscribeFlags &flags) {
  addFile(command, "RECORDING", "A WAV, FLAC, Ogg, Opus or MP3 file", flags.recording)
      ->type_name("")
      ->required();
  command.add_option("--language", flags.language, "Such as en or de (default: detect it)")
      ->type_name("CODE");
  command.add_flag("--timestamps", flags.timestamps,
                   "Divide even a recording of under 30 s into timed segments");
}

} // namespace

std::map<std::string, std::function<llvm::Error()>> addTaskCommands(CLI::App &app,
                                                                    ModelFlags &model) {
  std::map<std::string, std::function<llvm::Error()>> runners;
  auto add = [&]<typename Flags>(const std::string &name, const std::string &help,
                                 void (*addFlags)(CLI::App &, Flags &),
                                 llvm::Error (*run)(const ModelFlags &, const Flags &)) {
    auto flags = std::make_shared<Flags>();
    CLI::App &command = addModelCommand(app, name, help, model);
    addFlags(command, *flags);
    command.add_flag("--warmup", flags->warmup, "Run once untimed first");
    command.add_flag("--json", flags->json, "Print the answer and the times as JSON");
    runners[name] = [run, flags, &model] { return run(model, *flags); };
  };
  add("embed", "Turn texts into vectors", addEmbed, embed);
  add("rerank", "Score how well texts answer a query", addRerank, rerank);
  add("classify", "Name the classes of pictures or texts", addClassify, classify);
  add("generate", "Continue, answer or translate a text", addGenerate, generate);
  add("chat", "Talk with a language model, a line at a time", addChat, chat);
  add("transcribe", "Turn speech into text with Whisper", addTranscribe, transcribe);
  return runners;
}

} // namespace mlc::cli
