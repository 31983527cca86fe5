#include "cli/signature.h"

#include "cli/failure.h"
#include "cli/io/values.h"

#include "llvm/ADT/StringExtras.h"

using llvm::Expected;

namespace mlc::cli {

Signature::Signature(const MlcModel *model, int32_t function)
    : function(function), name(mlcModelFunctionName(model, function)) {
  for (int32_t i = 0; i < mlcModelInputCount(model, function); ++i)
    inputs.push_back(mlcModelInput(model, function, i));
  for (int32_t i = 0; i < mlcModelResultCount(model, function); ++i)
    results.push_back(mlcModelResult(model, function, i));
  for (int32_t i = 0; i < mlcModelStateCount(model); ++i)
    state.push_back(mlcModelState(model, i));
  for (int64_t i = 0; i < mlcModelScoreNameCount(model); ++i)
    scoreNames.emplace_back(mlcModelScoreName(model, i));
}

static std::string list(llvm::ArrayRef<std::string> names) {
  constexpr size_t most = 24;
  if (names.empty())
    return "none";
  return llvm::join(names.take_front(most), ", ") + (names.size() > most ? ", ..." : "");
}

Expected<Signature> Signature::find(const MlcModel *model, llvm::StringRef name, bool any) {
  int32_t count = mlcModelFunctionCount(model);
  std::vector<std::string> names;
  for (int32_t i = 0; i < count; ++i) {
    names.emplace_back(mlcModelFunctionName(model, i));
    if (names.back() == (name.empty() ? "main" : name))
      return Signature(model, i);
  }
  if (name.empty() && (count == 1 || (any && count > 1)))
    return Signature(model, 0);
  if (name.empty())
    return fail("choose a function with --function; the model has " + list(names));
  return fail("there is no function '" + name + "'; the model has " + list(names));
}

std::vector<std::string> namesOf(const Infos &infos) {
  std::vector<std::string> names;
  for (const MlcTensorInfo *info : infos)
    names.emplace_back(info->name);
  return names;
}

io::TensorSpec specOf(const MlcTensorInfo &info) {
  return {info.name, info.dtype, {info.shape, info.shape + std::max(info.rank, 0)}};
}

std::string describe(const MlcTensorInfo &info) {
  if (info.sparse)
    return std::string("sparse ") + info.sparse;
  if (info.rank < 0)
    return "*x" + io::typeName(info.dtype);
  std::vector<std::string> words;
  bool named = false;
  for (int32_t i = 0; i < info.rank; ++i) {
    if (info.shape[i] >= 0) {
      words.push_back(std::to_string(info.shape[i]));
      continue;
    }
    named |= *info.dimNames[i] != '\0';
    words.emplace_back(*info.dimNames[i] ? info.dimNames[i] : "?");
  }
  words.push_back(io::typeName(info.dtype));
  return llvm::join(words, named ? " x " : "x");
}

Expected<std::vector<std::optional<std::string>>> assign(llvm::ArrayRef<std::string> arguments,
                                                         llvm::ArrayRef<std::string> names,
                                                         size_t positional, llvm::StringRef kind) {
  std::vector<std::optional<std::string>> values(names.size());
  std::vector<std::string> unnamed;
  for (const std::string &argument : arguments) {
    io::NamedValue given = io::splitName(argument);
    if (given.name.empty()) {
      unnamed.push_back(given.value);
      continue;
    }
    size_t index = llvm::find(names, given.name) - names.begin();
    if (index == names.size())
      return fail("there is no " + kind + " '" + given.name + "'; the model has " + list(names));
    if (values[index])
      return fail(kind + " '" + given.name + "' is given twice");
    values[index] = given.value;
  }
  size_t next = 0;
  for (const std::string &value : unnamed) {
    while (next < positional && values[next])
      ++next;
    if (next == positional)
      return fail("too many " + kind + "s are given; the model has " +
                  list(names.take_front(positional)));
    values[next] = value;
  }
  return values;
}

} // namespace mlc::cli
