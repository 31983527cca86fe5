// Embeds or reranks the texts of all waiting requests together.
#ifndef MLC_SERVE_ENGINE_ENCODING_H
#define MLC_SERVE_ENGINE_ENCODING_H

#include "serve/engine/engine.h"

namespace mlc::serve {

struct EncodingJob : Job {
  MlcEncoderJob kind = MLC_JOB_EMBED;
  // From mlcEncoderTokenize. There is at least one.
  std::vector<Owned<DLTensor>> texts;
  // One for each text that is done.
  std::vector<std::vector<float>> rows;
};

class EncodingLane : public Lane {
public:
  using Work = EncodingJob;

  explicit EncodingLane(Owned<MlcEncoder> encoder) : encoder(std::move(encoder)) {}

  const MlcEncoder *getEncoder() const { return encoder.get(); }

private:
  void takeTurn(const Jobs &jobs) override;

  Owned<MlcEncoder> encoder;
};

} // namespace mlc::serve

#endif // MLC_SERVE_ENGINE_ENCODING_H
