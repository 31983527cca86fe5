#include "tasks/tokenizer/post_processor.h"

#include "io/error.h"
#include "io/json.h"

using namespace llvm;

namespace mlc::tasks {

Expected<int32_t> readId(const json::Value &value, StringRef token) {
  std::optional<int64_t> id = io::getInteger(value);
  if (!id || !isUInt<31>(*id))
    return io::failure("the token '{0}' has no valid id", token);
  return static_cast<int32_t>(*id);
}

Error PostProcessor::readTemplate(const io::Fields &fields, StringRef key, Layout &layout) {
  layout.clear();
  for (io::Fields item : fields.list(key)) {
    io::Fields sequence = item["Sequence"];
    io::Fields special = item["SpecialToken"];
    int64_t type = (sequence ? sequence : special).integer("type_id").value_or(0);
    if (sequence) {
      layout.push_back(Item::text(sequence.text("id") == "B", type));
      continue;
    }
    StringRef name = special.text("id");
    ArrayRef<json::Value> ids = fields.part("special_tokens").part(name).list("ids");
    if (ids.empty())
      return io::failure("the template's token '{0}' has no ids", name);
    for (const json::Value &value : ids) {
      Expected<int32_t> id = readId(value, name);
      if (!id)
        return id.takeError();
      layout.push_back(Item::token(*id, type));
    }
  }
  return Error::success();
}

Error PostProcessor::readBert(const io::Fields &fields, bool isRoberta) {
  int32_t opening = 0, closing = 0;
  for (auto [key, id] : {std::pair("cls", &opening), std::pair("sep", &closing)}) {
    ArrayRef<json::Value> pair = fields.list(key);
    if (Error error = readId(pair.size() == 2 ? pair[1] : nullptr, key).moveInto(*id))
      return error;
  }
  layouts.fill({Item::token(opening, 0), Item::text(0, 0), Item::token(closing, 0)});
  append_range(layouts[1], isRoberta ? Layout{Item::token(closing, 0), Item::text(1, 0),
                                              Item::token(closing, 0)}
                                     : Layout{Item::text(1, 1), Item::token(closing, 1)});
  return Error::success();
}

Error PostProcessor::read(const io::Fields &fields) {
  StringRef type = fields.text("type");
  if (!fields || type == "ByteLevel")
    return Error::success();
  if (type == "TemplateProcessing") {
    if (Error error = readTemplate(fields, "single", layouts[0]))
      return error;
    return readTemplate(fields, "pair", layouts[1]);
  }
  if (type == "BertProcessing" || type == "RobertaProcessing")
    return readBert(fields, type == "RobertaProcessing");
  if (type != "Sequence")
    return io::failure("the post-processor '{0}' is not supported", type);
  bool hasLayout = false;
  for (io::Fields part : fields.list("processors")) {
    if (part.text("type") != "ByteLevel" && std::exchange(hasLayout, true))
      return io::failure("two post-processors that both add tokens are not supported");
    if (Error error = read(part))
      return error;
  }
  return Error::success();
}

int64_t PostProcessor::countSpecialTokens(size_t texts) const {
  return count_if(layouts[texts - 1], [](const Item &item) { return !item.textIndex; });
}

Expected<Encoding> PostProcessor::apply(ArrayRef<Ids> texts) const {
  Encoding encoding;
  size_t placed = 0;
  for (const Item &item : layouts[texts.size() - 1]) {
    if (!item.textIndex) {
      encoding.ids.push_back(item.id);
    } else if (*item.textIndex < texts.size()) {
      append_range(encoding.ids, texts[*item.textIndex]);
      ++placed;
    }
    encoding.types.resize(encoding.ids.size(), item.type);
  }
  if (placed < texts.size())
    return io::failure("the tokenizer's template has no place for {0}",
                       texts.size() == 1 ? "one text" : "a pair of texts");
  return encoding;
}

} // namespace mlc::tasks
