#include "tasks/generation/decoder.h"

#include "io/error.h"
#include "llvm/ADT/Sequence.h"

using namespace llvm;

namespace mlc::tasks {
namespace {

// Temporaries grow with what is read at once, and more would be no faster.
constexpr size_t maxTokensPerCall = 512;
// Reading more than these one by one is slower than starting again, unless most of a prompt is
// kept.
constexpr size_t fewTokens = 32;

Expected<io::Tensor> createFilled(ArrayRef<int64_t> shape, int64_t value) {
  Expected<io::Tensor> tensor = io::Tensor::create(io::i64Type, shape);
  if (tensor)
    fill(tensor->elements<int64_t>(), value);
  return tensor;
}

// Fresh memory would cost a page fault for every 4 kB, which is more than the copy.
Error copyInto(io::Tensor &kept, const DLTensor &result) {
  if (kept.type() != result.dtype || kept.shape() != ArrayRef(result.shape, result.ndim))
    return io::Tensor::copyOf(result).moveInto(kept);
  std::memcpy(kept.data(), result.data, kept.byteSize());
  return Error::success();
}

// The result that continues a cache.
Expected<const DLTensor &> findPresent(const Caller &caller, StringRef past) {
  std::string name = (presentPrefix + past.substr(pastPrefix.size())).str();
  int32_t index = findResult(caller.model, name);
  if (index < 0)
    return fail(MLC_INVALID_MODEL, "the decoder's first call gives no '" + name + "'");
  return caller.result(index);
}

} // namespace

Expected<Decoder> Decoder::create(std::shared_ptr<const DecoderModel> model) {
  Decoder decoder;
  for (auto [part, caller] :
       {std::pair(model->main.get(), &decoder.main), std::pair(model->first.get(), &decoder.first),
        std::pair(model->encoder.get(), &decoder.encoder)})
    if (part)
      if (Error error = Caller::create(part).moveInto(*caller))
        return error;
  decoder.model = std::move(model);
  return decoder;
}

int32_t Decoder::threadCount() const {
  return static_cast<int32_t>(mlcSessionStat(main.session.get(), MLC_STAT_THREADS));
}

Error Decoder::reset() {
  tokens.clear();
  return check(mlcSessionResetState(main.session.get()));
}

void Decoder::setCancelled(bool cancelled) const {
  for (const Caller *caller : {&main, &first, &encoder})
    caller->setCancelled(cancelled);
}

Error Decoder::encode(const io::Tensor &source) {
  if (Error error = reset())
    return error;
  if (Error error = encoder.call([&](const MlcTensorInfo &info) -> Expected<io::Tensor> {
        return StringRef(info.name) == "attention_mask"
                   ? createFilled({1, source.shape().back()}, 1)
                   : source;
      }))
    return error;
  const DLTensor &states = encoder.result(0);
  if (context["encoder_attention_mask"].elementCount() != states.shape[1])
    context.clear();
  if (Error error = copyInto(context["encoder_hidden_states"], states))
    return error;
  return createFilled({1, states.shape[1]}, 1).moveInto(context["encoder_attention_mask"]);
}

Expected<io::Tensor> Decoder::createInput(const MlcTensorInfo &info, ArrayRef<int64_t> ids) const {
  StringRef name = info.name;
  int64_t start = std::ssize(tokens), count = std::ssize(ids);
  if (auto found = context.find(name); found != context.end())
    return found->second;
  if (isEncoderCache(name)) {
    // A merged decoder's first call reads none of it, but its length has the name of the encoder's.
    SmallVector<int64_t> shape(info.shape, info.shape + std::max(info.rank, 0));
    for (auto [axis, size] : enumerate(shape))
      if (size < 0)
        size = axis == 0 ? 1 : context.at("encoder_hidden_states").shape()[1];
    return io::Tensor::create(info.dtype, shape);
  }
  if (name == "input_ids")
    return createIntegers({1, count}, ids);
  if (name == "position_ids" || name == "cache_position")
    return createIntegers(ArrayRef<int64_t>({1, count}).drop_front(info.rank == 1),
                          to_vector(seq(start, start + count)));
  if (name.ends_with("attention_mask"))
    return createFilled({1, start + count}, 1);
  return createFilled(SmallVector<int64_t>(std::max(info.rank, 0), 1),
                      name != "use_cache_branch" || start > 0);
}

// After the first call.
Error Decoder::keepCaches(const Caller &from) {
  for (int32_t index = 0; const MlcTensorInfo *input = mlcModelInput(main.model, 0, index);
       ++index) {
    if (!isEncoderCache(input->name))
      continue;
    Expected<const DLTensor &> cache = findPresent(from, input->name);
    if (!cache)
      return cache.takeError();
    if (Error error = copyInto(context[input->name], *cache))
      return error;
  }
  if (&from == &main)
    return Error::success();
  for (int32_t index = 0; const MlcTensorInfo *state = mlcModelState(main.model, index); ++index) {
    Expected<const DLTensor &> cache = findPresent(from, state->name);
    if (!cache)
      return cache.takeError();
    if (Error error = check(mlcSessionWriteState(main.session.get(), index, &*cache)))
      return error;
  }
  return Error::success();
}

// State that is not a cache of positions, as a recurrent layer's, cannot be cut back.
Error Decoder::keepOnly(size_t count) {
  if (count > 0 && count == tokens.size())
    return Error::success();
  constexpr int32_t positionsAxis = -2;
  if (count == 0 || mlcSessionTruncateState(main.session.get(), "*", positionsAxis,
                                            static_cast<int64_t>(count)) != MLC_OK)
    return reset();
  tokens.resize(count);
  return Error::success();
}

Expected<Caller &> Decoder::prepareRead(ArrayRef<int64_t> ids, size_t maxRead) {
  size_t shared = mismatch(tokens, ids.drop_back()).first - tokens.begin();
  if (readsOneByOne() && ids.size() - shared > std::max(shared, fewTokens))
    shared = 0;
  if (Error error = keepOnly(shared))
    return error;
  if (readsOneByOne())
    maxRead = tokens.empty() ? ids.size() : 1;
  else
    maxRead = std::min(maxRead, maxTokensPerCall);
  ArrayRef<int64_t> next = ids.drop_front(tokens.size()).take_front(maxRead);
  reading = next.size();
  Caller &caller = nextCaller();
  if (Error error =
          caller.prepare([&](const MlcTensorInfo &info) { return createInput(info, next); }))
    return error;
  return caller;
}

Expected<ArrayRef<float>> Decoder::finishRead(ArrayRef<int64_t> ids) {
  Caller &caller = nextCaller();
  if (Error error = caller.outcome()) {
    // The cache may be torn.
    tokens.clear();
    return error;
  }
  if (tokens.empty())
    if (Error error = keepCaches(caller))
      return error;
  append_range(tokens, ids.slice(tokens.size(), reading));
  readInAll += static_cast<int64_t>(reading);
  if (tokens.size() < ids.size())
    return ArrayRef<float>();
  int32_t index = findResult(caller.model, "logits");
  Expected<ArrayRef<float>> all = caller.floats(index);
  if (all && all->empty())
    return fail(MLC_INVALID_MODEL, "the decoder gives no logits");
  return all ? all->take_back(caller.result(index).shape[2]) : std::move(all);
}

Expected<ArrayRef<float>> Decoder::predict(ArrayRef<int64_t> ids) {
  for (;;) {
    Expected<Caller &> caller = prepareRead(ids, SIZE_MAX);
    if (!caller)
      return caller.takeError();
    Caller::callPrepared({&*caller});
    Expected<ArrayRef<float>> logits = finishRead(ids);
    if (!logits || !logits->empty())
      return logits;
  }
}

ArrayRef<int64_t> Decoder::cachedTokens() const {
  return model->encoder ? ArrayRef<int64_t>() : ArrayRef(tokens);
}

Error Decoder::copyCache(const Decoder &source) {
  if (source.model != model || &source == this)
    return io::failure("the cache must come from another sequence of the same generator");
  if (source.cachedTokens().empty())
    return reset();
  tokens.clear();
  if (Error error = check(mlcSessionCopyState(main.session.get(), source.main.session.get())))
    return error;
  tokens = source.tokens;
  return Error::success();
}

} // namespace mlc::tasks
