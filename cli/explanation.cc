#include "cli/explanation.h"

#include "cli/report.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

namespace mlc::cli {

namespace {

struct TopicWords {
  Remark::Topic topic;
  llvm::StringRef key, heading;
};

constexpr auto topics = std::to_array<TopicWords>({
    {Remark::Topic::Product, "product", "products"},
    {Remark::Topic::Unfused, "unfused", "not fused with their users"},
    {Remark::Topic::Serial, "serial", "in plain serial loops"},
});

} // namespace

void printExplanation(llvm::ArrayRef<Remark> remarks, llvm::raw_ostream &out) {
  for (const TopicWords &words : topics) {
    llvm::MapVector<llvm::StringRef, std::vector<const Remark *>> byText;
    for (const Remark &remark : remarks)
      if (remark.topic == words.topic)
        byText[remark.text].push_back(&remark);
    out << words.heading << (byText.empty() ? ": none\n" : ":\n");
    for (const auto &[text, alike] : byText) {
      out << "  " << text << '\n';
      for (const Remark *remark : alike)
        out << "    "
            << (remark->sources.empty() ? "(unnamed)" : lineText(llvm::join(remark->sources, ", ")))
            << '\n';
    }
  }
}

llvm::json::Array toJson(llvm::ArrayRef<Remark> remarks) {
  llvm::json::Array values;
  for (const Remark &remark : remarks) {
    const TopicWords &words =
        *llvm::find_if(topics, [&](const TopicWords &row) { return row.topic == remark.topic; });
    llvm::json::Array sources;
    for (const std::string &source : remark.sources)
      sources.push_back(jsonText(source));
    values.push_back(llvm::json::Object{
        {"topic", words.key}, {"sources", std::move(sources)}, {"text", remark.text}});
  }
  return values;
}

} // namespace mlc::cli
