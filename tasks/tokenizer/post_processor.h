// The "post_processor" of a tokenizer.json: the special tokens around a text, or a pair of texts.
#ifndef MLC_TASKS_TOKENIZER_POST_PROCESSOR_H
#define MLC_TASKS_TOKENIZER_POST_PROCESSOR_H

#include "io/fields.h"

#include <array>
#include <vector>

namespace mlc::tasks {

using Ids = std::vector<int64_t>;

// What a model reads.
struct Encoding {
  Ids ids;
  // Which text of a pair each token counts to.
  Ids types;
};

// Reads an id that the file gives for `token`.
llvm::Expected<int32_t> readId(const llvm::json::Value &value, llvm::StringRef token);

class PostProcessor {
public:
  // A kind that it does not know is refused by name.
  llvm::Error read(const io::Fields &fields);

  // Both take one text or two.
  int64_t countSpecialTokens(size_t texts) const;
  llvm::Expected<Encoding> apply(llvm::ArrayRef<Ids> texts) const;

private:
  struct Item {
    static Item token(int64_t id, int64_t type) { return {std::nullopt, id, type}; }
    static Item text(size_t index, int64_t type) { return {index, 0, type}; }

    std::optional<size_t> textIndex;
    int64_t id;
    int64_t type;
  };
  using Layout = std::vector<Item>;

  llvm::Error readTemplate(const io::Fields &fields, llvm::StringRef key, Layout &layout);
  llvm::Error readBert(const io::Fields &fields, bool isRoberta);

  // For one text, and for two.
  std::array<Layout, 2> layouts = {Layout{Item::text(0, 0)},
                                   Layout{Item::text(0, 0), Item::text(1, 1)}};
};

} // namespace mlc::tasks

#endif // MLC_TASKS_TOKENIZER_POST_PROCESSOR_H
