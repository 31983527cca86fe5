#include "tasks/models/text_setup.h"

#include "io/error.h"
#include "io/files.h"

using namespace llvm;

namespace mlc::tasks {
namespace {

// It has had three homes. The tokenizer's configuration may hold several, by name.
Expected<std::string> readTemplateSource(const Folder &folder, const io::Fields &settings) {
  if (std::optional<std::string> path = folder.find("chat_template.jinja"))
    return io::readTextFile(*path);
  for (io::Fields entry : settings.list("chat_template"))
    if (entry.text("name") == "default")
      return entry.text("template").str();
  Expected<json::Value> file = folder.readJson("chat_template.json");
  if (!file)
    return file.takeError();
  return settings.text("chat_template", io::Fields(*file).text("chat_template")).str();
}

Expected<std::optional<ChatTemplate>> readTemplate(const Folder &folder,
                                                   const io::Fields &settings) {
  ChatTemplate result;
  if (Error error = readTemplateSource(folder, settings).moveInto(result.source))
    return error;
  if (result.source.empty())
    return std::nullopt;
  Expected<json::Value> tokenMap = folder.readJson("special_tokens_map.json");
  if (!tokenMap)
    return tokenMap.takeError();
  for (StringRef kind : {"bos", "eos", "unk", "sep", "pad", "cls", "mask"})
    for (io::Fields file : {io::Fields(*tokenMap), settings}) {
      std::string name = kind.str() + "_token";
      if (StringRef token = file.text(name, file.part(name).text("content")); !token.empty())
        result.variables[name] = token;
    }
  return result;
}

// RoBERTa and its kin count positions from past their padding token.
int64_t countUnusablePositions(const io::Fields &config) {
  bool skips = is_contained({"roberta", "xlm-roberta", "camembert", "mpnet", "longformer"},
                            config.text("model_type"));
  return skips ? 2 : 0;
}

} // namespace

Expected<std::shared_ptr<const TextSetup>> TextSetup::load(const Folder &folder) {
  auto setup = std::make_shared<TextSetup>();
  auto file = folder.requireJson("tokenizer.json");
  if (!file)
    return file.takeError();
  if (Error error =
          io::about(file->second, Tokenizer::create(file->first)).moveInto(setup->tokenizer))
    return error;
  if (Error error = folder.readConfig().moveInto(setup->config))
    return error;
  Expected<json::Value> model = folder.readJson("config.json");
  Expected<json::Value> root = folder.readJson("tokenizer_config.json");
  if (!model || !root)
    return joinErrors(model.takeError(), root.takeError());
  io::Fields settings = *root;
  setup->positions = setup->config.contextLength - countUnusablePositions(*model);
  setup->maxTokens = setup->positions;
  if (std::optional<int64_t> length = settings.integer("model_max_length"); length > 0)
    setup->maxTokens = std::min(setup->maxTokens, *length);
  setup->truncatesStart = settings.text("truncation_side") == "left";
  setup->removesStraySpaces = settings.flag("clean_up_tokenization_spaces");
  if (Error error = readTemplate(folder, settings).moveInto(setup->chatTemplate))
    return error;
  return setup;
}

Expected<Ids> TextSetup::encodeChat(ArrayRef<Message> messages) const {
  if (!chatTemplate)
    return io::failure("the model has no chat template, in chat_template.jinja or in "
                       "tokenizer_config.json");
  std::vector<Message> escaped;
  for (const Message &message : messages) {
    if (Error error = checkText(message.content))
      return error;
    if (Error error = checkText(message.role))
      return error;
    escaped.push_back({tokenizer.escape(message.role), tokenizer.escape(message.content)});
  }
  Expected<std::string> text = chatTemplate->render(escaped);
  return text ? tokenizer.encodeEscaped(*text) : text.takeError();
}

} // namespace mlc::tasks
