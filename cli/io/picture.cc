#include "cli/io/picture.h"

#include "cli/task_results.h"
#include "io/error.h"

#include <array>
#include <cmath>

using namespace llvm;

namespace mlc::io {
namespace {

struct Scaling {
  StringLiteral name;
  std::array<double, 3> mean;
  std::array<double, 3> deviation;
};

constexpr Scaling scalings[] = {
    {"unit", {0, 0, 0}, {1, 1, 1}},
    {"imagenet", {0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}},
    {"signed", {0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}},
    {"none", {0, 0, 0}, {1.0 / 255, 1.0 / 255, 1.0 / 255}},
};

struct Layout {
  size_t heightAxis; // The width's axis is the next.
  int channels;
  std::optional<size_t> channelAxis;
};

std::optional<Layout> layoutOf(ArrayRef<int64_t> shape) {
  size_t rank = shape.size();
  if (rank == 2)
    return Layout{0, 1, std::nullopt};
  if (rank != 3 && rank != 4)
    return std::nullopt;
  auto isChannels = [](int64_t size) { return size == 1 || size == 3; };
  size_t first = rank - 3;
  size_t last = rank - 1;
  if (shape[last] == 3 ? shape[first] != 3 : shape[last] == 1 && !isChannels(shape[first]))
    return Layout{first, static_cast<int>(shape[last]), last};
  if (isChannels(shape[first]))
    return Layout{first + 1, static_cast<int>(shape[first]), first};
  // A dynamic axis before height and width is the channels of a batch, or else the batch.
  if (shape[first] < 0)
    return Layout{first + 1, rank == 4 ? 3 : 1, first};
  return std::nullopt;
}

} // namespace

Expected<Tensor> parsePicture(StringRef bytes, const TensorSpec &wanted, StringRef normalize) {
  const Scaling *scaling =
      find_if(scalings, [&](const Scaling &row) { return row.name.equals_insensitive(normalize); });
  if (scaling == std::end(scalings))
    return failure("--normalize takes unit, imagenet, signed or none, not '{0}'", normalize);
  std::optional<Layout> layout = layoutOf(wanted.shape);
  if (!layout)
    return failure("a picture does not fit {0}, which needs a height, a width and 1 or 3 channels",
                   describe(wanted.shape, wanted.type));
  Expected<Tensor> pixels = cli::takeTensor([&](DLTensor **result) {
    return mlcPictureDecode(bytes.data(), bytes.size(), layout->channels,
                            wanted.shape[layout->heightAxis], wanted.shape[layout->heightAxis + 1],
                            result);
  });
  if (!pixels)
    return pixels;

  std::vector<int64_t> shape(wanted.shape.size(), 1);
  copy(pixels->shape().take_front(2), &shape[layout->heightAxis]);
  if (layout->channelAxis)
    shape[*layout->channelAxis] = layout->channels;
  Expected<Tensor> result = Tensor::create(f32Type, shape);
  if (!result)
    return result;
  bool channelsLast = layout->channelAxis > layout->heightAxis;
  int64_t area = pixels->elementCount() / layout->channels;
  bool isDeep = pixels->type() != ui8Type;
  double white = isDeep ? UINT16_MAX : UINT8_MAX;
  bool holdsDeep = wanted.type.bits > 16 || wanted.type == pixels->type();
  for (int64_t index = 0, count = pixels->elementCount(); index < count; ++index) {
    int64_t channel = index % layout->channels;
    double value = pixels->number(index);
    if (isFloat(wanted.type))
      value = (value / white - scaling->mean[channel]) / scaling->deviation[channel];
    else if (isDeep && !holdsDeep)
      value = std::round(value / white * UINT8_MAX);
    result->elements<float>()[channelsLast ? index : channel * area + index / layout->channels] =
        static_cast<float>(value);
  }
  return result->convertTo(wanted.type);
}

} // namespace mlc::io
