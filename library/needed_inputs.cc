#include "library/needed_inputs.h"

#include "runtime/mlc.h"

namespace {

struct NeededInputs {
  std::vector<std::string> names;
  std::vector<const char *> callInputs;
  std::vector<MlcNeededInput> needs;
};

thread_local NeededInputs latest;

bool isState(llvm::StringRef name, llvm::ArrayRef<mlc::StatePair> states) {
  return llvm::any_of(states, [&](const mlc::StatePair &pair) {
    auto [prefix, suffix] = llvm::StringRef(pair.input).split('*');
    llvm::StringRef rest = name;
    return name == pair.input ||
           (prefix != pair.input && rest.consume_front(prefix) && rest.ends_with(suffix));
  });
}

} // namespace

void mlc::forgetNeededInputs() { latest = {}; }

void mlc::recordNeededInputs(const InputsNeededError &error, llvm::ArrayRef<StatePair> states) {
  latest = {error.inputs};
  for (const std::string &name : latest.names) {
    if (isState(name, states))
      continue;
    for (const InputsNeededError::Need &need : error.needs)
      if (need.name == name)
        latest.needs.push_back({name.c_str(), need.value, static_cast<int32_t>(need.rank),
                                static_cast<int32_t>(latest.callInputs.size())});
    latest.callInputs.push_back(name.c_str());
  }
  latest.callInputs.push_back(nullptr);
  for (MlcNeededInput &need : latest.needs)
    need.inputNames = latest.callInputs.data();
}

const MlcNeededInput *mlcNeededInput(int32_t index) {
  return index >= 0 && static_cast<size_t>(index) < latest.needs.size() ? &latest.needs[index]
                                                                        : nullptr;
}
