#include "tasks/tokenizer/pattern.h"

#include "io/error.h"
#include "tasks/tokenizer/unicode.h"

#include <oniguruma.h>

#include <mutex>
#include <pthread.h>

using namespace llvm;

namespace mlc::tasks {
namespace {

std::string messageOf(int error, OnigErrorInfo *details = nullptr) {
  OnigUChar text[ONIG_MAX_ERROR_MESSAGE_LEN] = {};
  OnigErrorInfo none{.enc = ONIG_ENCODING_UTF8};
  onig_error_code_to_str(text, error, details ? details : &none);
  return reinterpret_cast<char *>(text);
}

} // namespace

Expected<Pattern> Pattern::compile(StringRef expression, bool isLiteral) {
  OnigEncoding encoding = ONIG_ENCODING_UTF8;
  [[maybe_unused]] static int initialized = onig_initialize(&encoding, 1);
  // Oniguruma fills some of its tables as it first compiles a pattern that needs them.
  static std::mutex compiling;
  auto unlock = [] { compiling.unlock(); };
  [[maybe_unused]] static int guarded = pthread_atfork([] { compiling.lock(); }, unlock, unlock);
  std::scoped_lock lock(compiling);
  OnigRegex code = nullptr;
  OnigErrorInfo details{};
  if (int error =
          onig_new(&code, expression.bytes_begin(), expression.bytes_end(), ONIG_OPTION_NONE,
                   encoding, isLiteral ? ONIG_SYNTAX_ASIS : ONIG_SYNTAX_ONIGURUMA, &details))
    return io::failure("the pattern '{0}' is malformed: {1}", expression.take_front(200),
                       messageOf(error, &details));
  Pattern pattern;
  pattern.code = {code, onig_free};
  return pattern;
}

Expected<Pattern> Pattern::compile(StringRef expression) { return compile(expression, false); }

Expected<Pattern> Pattern::literal(StringRef text) { return compile(text, true); }

Expected<Pattern> Pattern::create(const io::Fields &fields) {
  if (fields["Regex"].getAsString())
    return compile(fields.text("Regex"));
  if (fields["String"].getAsString())
    return literal(fields.text("String"));
  return io::failure("a pattern has neither \"Regex\" nor \"String\"");
}

Expected<std::vector<Span>> Pattern::cut(StringRef text) const {
  auto release = [](OnigRegion *region) { onig_region_free(region, /*free_self=*/1); };
  std::unique_ptr<OnigRegion, decltype(release)> match(onig_region_new());
  std::vector<Span> spans;
  size_t done = 0;
  for (size_t from = 0; !text.empty() && from <= text.size();) {
    int status =
        onig_search(code.get(), text.bytes_begin(), text.bytes_end(), text.bytes_begin() + from,
                    text.bytes_end(), match.get(), ONIG_OPTION_NONE);
    if (status == ONIG_MISMATCH)
      break;
    if (status < 0)
      return io::failure("a pattern of the tokenizer failed: {0}", messageOf(status));
    size_t start = match->beg[0], end = match->end[0];
    // An empty match does not count right after another match.
    if (end == done && !spans.empty()) {
      from += std::max<size_t>(1, firstCharacter(text.substr(from)).size());
      continue;
    }
    if (start > done)
      spans.push_back({text.slice(done, start), false});
    spans.push_back({text.slice(start, end), true});
    done = from = end;
  }
  if (done < text.size())
    spans.push_back({text.substr(done), false});
  return spans;
}

Error Pattern::replace(std::string &text, StringRef replacement) const {
  Expected<std::vector<Span>> spans = cut(text);
  if (!spans)
    return spans.takeError();
  std::string result;
  for (auto [part, matches] : *spans)
    result += matches ? replacement : part;
  text = std::move(result);
  return Error::success();
}

} // namespace mlc::tasks
