// Reads the JSON of a request strictly: a field has the right type and range, and one that nothing
// asks for is refused, since it might have been meant to change the answer.
#ifndef MLC_SERVE_PROTOCOLS_FIELDS_H
#define MLC_SERVE_PROTOCOLS_FIELDS_H

#include "serve/refusal.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/JSON.h"

#include <optional>

namespace mlc::serve {

class Document;

// A value in a document, or the place where it is missing. Null counts as missing. A value that is
// read wrongly records a fault in its document, and gives nothing.
class Field {
public:
  explicit operator bool() const { return value != nullptr; }
  const llvm::json::Value *get() const { return value; }
  const std::string &getPath() const { return path; }
  bool is(llvm::json::Value::Kind kind) const { return value && value->kind() == kind; }

  Field required() const;
  void refuse(const llvm::Twine &why) const;

  std::optional<llvm::StringRef> text() const;
  std::optional<llvm::StringRef> oneOf(llvm::ArrayRef<llvm::StringRef> words) const;
  std::optional<bool> flag() const;
  std::optional<int64_t> integer(int64_t least = INT64_MIN, int64_t most = INT64_MAX) const;
  std::optional<double> number(double least, double most) const;
  std::vector<Field> list(int64_t least, int64_t most) const;
  // The same, but a value that is no list stands for a list of one.
  std::vector<Field> listOrOne(int64_t least, int64_t most) const;

  // These are for an object.
  Field operator[](llvm::StringRef key) const;
  std::vector<std::pair<llvm::StringRef, Field>> entries(int64_t most) const;
  // For fields that cannot change the answer.
  void ignore(llvm::ArrayRef<llvm::StringRef> keys) const;

  // For a field that is not honoured, but has values that ask for nothing.
  void allowOnly(llvm::ArrayRef<llvm::json::Value> neutral) const;

private:
  friend class Document;

  Field(Document &document, const llvm::json::Value *value, std::string path);
  const llvm::json::Object *object() const;
  Field member(llvm::StringRef key, const llvm::json::Value *found) const;

  Document *document;
  const llvm::json::Value *value;
  std::string path;
};

class Document {
public:
  // A bare NaN is malformed, unless `nan` is the JSON that it stands for.
  explicit Document(llvm::StringRef text, llvm::StringRef nan = "NaN");
  explicit Document(llvm::json::Object object) : value(std::move(object)) {}
  Document(const Document &) = delete;

  Field root() { return {*this, &value, ""}; }
  // The first fault, or else one for a field that was never asked for.
  llvm::Error finish();

private:
  friend class Field;

  struct Visit {
    std::string path;
    llvm::StringSet<> known;
  };

  llvm::json::Value value = nullptr;
  std::optional<Refusal> fault;
  llvm::MapVector<const llvm::json::Object *, Visit> visits;
};

} // namespace mlc::serve

#endif // MLC_SERVE_PROTOCOLS_FIELDS_H
