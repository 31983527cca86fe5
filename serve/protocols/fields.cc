#include "serve/protocols/fields.h"

#include "io/json.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace mlc::serve {

static std::string pathOf(StringRef parent, StringRef key) {
  return (parent + (parent.empty() ? "" : ".") + excerpt(key)).str();
}

Field::Field(Document &document, const json::Value *value, std::string path)
    : document(&document), value(value && !value->getAsNull() ? value : nullptr),
      path(std::move(path)) {}

void Field::refuse(const Twine &why) const {
  if (!document->fault)
    document->fault = {.message = (path + " " + why).str(), .field = path};
}

Field Field::required() const {
  if (!value)
    refuse("is missing");
  return *this;
}

std::optional<StringRef> Field::text() const {
  if (value && !value->getAsString())
    refuse("must be a string");
  return value ? value->getAsString() : std::nullopt;
}

std::optional<StringRef> Field::oneOf(ArrayRef<StringRef> words) const {
  std::optional<StringRef> word = text();
  if (!word || is_contained(words, *word))
    return word;
  refuse(formatv("is '{0}', but mlc takes only {1}", excerpt(*word), join(words, ", ")));
  return std::nullopt;
}

std::optional<bool> Field::flag() const {
  if (value && !value->getAsBoolean())
    refuse("must be true or false");
  return value ? value->getAsBoolean() : std::nullopt;
}

std::optional<int64_t> Field::integer(int64_t least, int64_t most) const {
  std::optional<int64_t> number = value ? io::getInteger(*value) : std::nullopt;
  if (number && *number >= least && *number <= most)
    return number;
  if (value)
    refuse(formatv("must be a whole number from {0} to {1}", least, most));
  return std::nullopt;
}

std::optional<double> Field::number(double least, double most) const {
  std::optional<double> number = value ? value->getAsNumber() : std::nullopt;
  if (number && *number >= least && *number <= most)
    return number;
  if (value)
    refuse(formatv("must be a number from {0} to {1}", json::Value(least), json::Value(most)));
  return std::nullopt;
}

std::vector<Field> Field::list(int64_t least, int64_t most) const {
  const json::Array *array = value ? value->getAsArray() : nullptr;
  std::vector<Field> items;
  if (array && std::ssize(*array) >= least && std::ssize(*array) <= most)
    for (auto [index, item] : enumerate(*array))
      items.push_back(Field(*document, &item, formatv("{0}[{1}]", path, index)).required());
  else if (value)
    refuse(formatv("must be a list of {0} to {1} items", least, most));
  return items;
}

std::vector<Field> Field::listOrOne(int64_t least, int64_t most) const {
  return !value || is(json::Value::Array) ? list(least, most) : std::vector{*this};
}

const json::Object *Field::object() const {
  if (value && !value->getAsObject())
    refuse("must be an object");
  return value ? value->getAsObject() : nullptr;
}

Field Field::member(StringRef key, const json::Value *found) const {
  return {*document, found, pathOf(path, key)};
}

Field Field::operator[](StringRef key) const {
  const json::Object *members = object();
  if (!members)
    return member(key, nullptr);
  Document::Visit &visit = document->visits[members];
  visit.path = path;
  visit.known.insert(key);
  return member(key, members->get(key));
}

std::vector<std::pair<StringRef, Field>> Field::entries(int64_t most) const {
  std::vector<std::pair<StringRef, Field>> all;
  const json::Object *members = object();
  if (members && std::ssize(*members) > most)
    refuse(formatv("has more than {0} entries", most));
  else if (members)
    for (const auto &[key, found] : *members)
      all.emplace_back(key, member(key, &found));
  sort(all, less_first());
  return all;
}

void Field::ignore(ArrayRef<StringRef> keys) const {
  for (StringRef key : keys)
    (*this)[key];
}

void Field::allowOnly(ArrayRef<json::Value> neutral) const {
  if (value && !is_contained(neutral, *value))
    refuse(formatv("is not supported, except as {0:$[ or ]}", iterator_range(neutral)));
}

Document::Document(StringRef text, StringRef nan) {
  // Windows editors save a file with a byte order mark.
  text.consume_front("\xEF\xBB\xBF");
  if (Error error = io::parseJson(text, nan).moveInto(value))
    fault = describe(std::move(error));
  else if (!value.getAsObject())
    fault = {.message = "the body must be a JSON object"};
}

Error Document::finish() {
  for (const auto &[members, visit] : visits)
    for (const auto &[key, found] : *members)
      if (!visit.known.contains(key) && !found.getAsNull())
        Field(*this, &found, pathOf(visit.path, key)).refuse("is not supported");
  return fault ? refuse(*fault) : Error::success();
}

} // namespace mlc::serve
