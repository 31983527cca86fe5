#include "serve/engine/encoding.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace mlc::serve {
namespace {

// A turn ends with the text that reaches this. More would be no faster, and others would wait.
constexpr int64_t tokensPerTurn = 384;

struct Batch {
  std::vector<const DLTensor *> texts;
  std::vector<EncodingJob *> owners;
};

// Takes a text from each job in turn, so that a short request does not wait for a long one.
Batch gather(const Jobs &jobs, MlcEncoderJob kind) {
  Batch batch;
  int64_t tokens = 0;
  for (size_t round = 0;; ++round) {
    size_t before = batch.texts.size();
    for (const std::shared_ptr<Job> &any : jobs) {
      auto &job = static_cast<EncodingJob &>(*any);
      size_t next = job.rows.size() + round;
      if (job.kind != kind || next >= job.texts.size() || tokens >= tokensPerTurn)
        continue;
      batch.texts.push_back(job.texts[next].get());
      batch.owners.push_back(&job);
      tokens += job.texts[next]->shape[1];
    }
    if (batch.texts.size() == before)
      return batch;
  }
}

} // namespace

void EncodingLane::takeTurn(const Jobs &jobs) {
  MlcEncoderJob kind = static_cast<EncodingJob &>(*jobs.front()).kind;
  Batch batch = gather(jobs, kind);
  Expected<Owned<DLTensor>> rows = take<DLTensor>([&](DLTensor **out) {
    return mlcEncoderRun(encoder.get(), kind, batch.texts.data(), std::ssize(batch.texts), out);
  });
  // The others run again in the next turn.
  if (!rows)
    return batch.owners[std::max<int64_t>(mlcTaskFailedInput(), 0)]->end(rows.takeError());
  int64_t width = (*rows)->shape[1];
  const auto *row = static_cast<const float *>((*rows)->data);
  for (EncodingJob *job : batch.owners) {
    job->rows.emplace_back(row, row + width);
    row += width;
    if (job->rows.size() == job->texts.size())
      job->end(Error::success());
  }
}

} // namespace mlc::serve
