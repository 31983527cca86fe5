#include "tasks/media/preprocessor.h"

#include "io/error.h"
#include "tasks/media/picture.h"

#include <cmath>

using namespace llvm;

namespace mlc::tasks {
namespace {

using Size = PicturePreprocessor::Size;

constexpr int64_t maxEdge = 1 << 14;

// What older files leave to the processor's class.
struct Kind {
  StringLiteral name;
  Filter filter;
  // Whether a "size" of one number is the shorter edge's, and not a square's.
  bool numberIsEdge;
  bool crops;
};

constexpr Kind kinds[] = {
    {"ViT", Filter::Bilinear, false, false},       {"Siglip", Filter::Bicubic, false, false},
    {"Segformer", Filter::Bilinear, false, false}, {"Pvt", Filter::Bilinear, false, false},
    {"DeiT", Filter::Bicubic, false, true},        {"Beit", Filter::Bicubic, false, true},
    {"ConvNext", Filter::Bilinear, true, false},   {"Bit", Filter::Bicubic, true, true},
    {"CLIP", Filter::Bicubic, true, true},         {"MobileNetV1", Filter::Bilinear, true, true},
    {"MobileNetV2", Filter::Bilinear, true, true}, {"MobileViT", Filter::Bilinear, true, true},
    {"Levit", Filter::Bicubic, true, true},
};

Expected<const Kind &> findKind(const io::Fields &config) {
  StringRef type =
      config.text("image_processor_type", config.text("feature_extractor_type", "ViT"));
  StringRef name = type;
  for (StringRef ending : {"Fast", "ImageProcessor", "FeatureExtractor"})
    name.consume_back(ending);
  const Kind *kind = find_if(kinds, [&](const Kind &row) { return row.name == name; });
  if (kind == std::end(kinds))
    return io::failure("the processor '{0}' is not supported", type);
  return *kind;
}

// One number, a list of two, or an object.
std::optional<Size> readSize(const io::Fields &config, StringRef key) {
  if (std::vector<int64_t> sizes = config.integers(key); !sizes.empty())
    return Size{sizes.front(), sizes.back()};
  std::optional<int64_t> height = config.part(key).integer("height"),
                         width = config.part(key).integer("width");
  return height && width ? std::optional(Size{*height, *width}) : std::nullopt;
}

Expected<std::array<double, 3>> readChannels(const io::Fields &config, StringRef key) {
  const json::Value &value = config[key];
  if (value.getAsNumber() || value.getAsNull()) {
    double all = config.number(key, 0.5);
    return std::array{all, all, all};
  }
  std::vector<double> numbers;
  json::Path::Root root;
  if (!fromJSON(value, numbers, root) || numbers.size() != 3)
    return io::failure("\"{0}\" is not a number for each of three channels", key);
  return std::array{numbers[0], numbers[1], numbers[2]};
}

Expected<io::Tensor> decodeTo8Bits(StringRef bytes) {
  Expected<io::Tensor> pixels = decodeUpright(bytes, 3);
  if (!pixels || pixels->type() == io::ui8Type)
    return pixels;
  Expected<io::Tensor> narrow = io::Tensor::create(io::ui8Type, pixels->shape());
  if (narrow)
    transform(pixels->elements<uint16_t>(), narrow->elements<uint8_t>().begin(),
              [](uint16_t sample) { return sample >> 8; });
  return narrow;
}

Extent centred(int64_t scaled, int64_t size) {
  return {scaled, divideFloorSigned(scaled - size, 2), size};
}

} // namespace

Error PicturePreprocessor::readSizes(const io::Fields &config, StringRef kind, bool numberIsEdge) {
  if (!config.flag("do_resize", true))
    return Error::success();
  std::optional<int64_t> edge = config.part("size").integer("shortest_edge");
  if (!edge && numberIsEdge)
    edge = config.integer("size");
  if (!edge)
    exact = readSize(config, "size");
  if ((!edge && !exact) || config.part("size").integer("longest_edge") ||
      (edge && (*edge < 1 || *edge > maxEdge)))
    return io::failure("its \"size\" is neither a height and a width nor a shortest edge");
  shortestEdge = edge.value_or(0);
  constexpr int64_t leastUncropped = 384;
  if (kind == "ConvNext" && shortestEdge >= leastUncropped) {
    exact = Size{shortestEdge, shortestEdge};
  } else if (edge && (kind == "ConvNext" || kind == "Levit")) {
    // Their "size" is that of the crop.
    double share = config.number("crop_pct", 224.0 / 256);
    if (!(share >= 0.1 && share <= 10))
      return io::failure("its \"crop_pct\" is out of range");
    if (kind == "ConvNext")
      crop = Size{shortestEdge, shortestEdge};
    shortestEdge = static_cast<int64_t>(static_cast<double>(shortestEdge) / share);
  }
  return Error::success();
}

Expected<PicturePreprocessor> PicturePreprocessor::create(const io::Fields &config) {
  Expected<const Kind &> kind = findKind(config);
  if (!kind)
    return kind.takeError();
  PicturePreprocessor result;
  // The classes that never crop ignore the flag.
  if (kind->crops && config.flag("do_center_crop", true))
    result.crop = readSize(config, "crop_size").value_or(Size{224, 224});
  if (Error error = result.readSizes(config, kind->name, kind->numberIsEdge))
    return error;
  for (std::optional<Size> size : {result.exact, result.crop})
    if (size &&
        (std::min(size->height, size->width) < 1 || std::max(size->height, size->width) > maxEdge))
      return io::failure("its sizes must be from 1 to {0}", maxEdge);
  int64_t filter = config.integer("resample").value_or(static_cast<int64_t>(kind->filter));
  if (filter < 0 || filter > static_cast<int64_t>(Filter::Hamming))
    return io::failure("there is no filter number {0} to resample with", filter);
  result.filter = static_cast<Filter>(filter);
  if (config.flag("do_rescale", true))
    result.factor = config.number("rescale_factor", 1.0 / 255);
  if (kind->name == "MobileViT") {
    result.isBgr = config.flag("do_flip_channel_order", true);
  } else if (config.flag("do_normalize", true)) {
    if (Error error = readChannels(config, "image_mean").moveInto(result.mean))
      return error;
    if (Error error = readChannels(config, "image_std").moveInto(result.deviation))
      return error;
  }
  return result;
}

Size PicturePreprocessor::scale(Size size) const {
  if (exact || shortestEdge == 0)
    return exact.value_or(size);
  int64_t shorter = std::min(size.height, size.width);
  return {shortestEdge * size.height / shorter, shortestEdge * size.width / shorter};
}

Expected<io::Tensor> PicturePreprocessor::apply(StringRef bytes) const {
  Expected<io::Tensor> pixels = decodeTo8Bits(bytes);
  if (!pixels)
    return pixels;
  Size scaled = scale({pixels->shape()[0], pixels->shape()[1]});
  Size size = crop.value_or(scaled);
  if (size.height > maxPixels / size.width || pixels->shape()[0] > maxPixels / size.width)
    return io::failure("the picture is too narrow to be scaled to {0} by {1}", size.width,
                       size.height);
  pixels = resample(*pixels, centred(scaled.height, size.height), centred(scaled.width, size.width),
                    filter);
  if (!pixels)
    return pixels;
  Expected<io::Tensor> result = io::Tensor::create(io::f32Type, {1, 3, size.height, size.width});
  if (!result)
    return result;
  MutableArrayRef<float> planes = result->elements<float>();
  for (auto [index, sample] : enumerate(pixels->elements<uint8_t>())) {
    size_t channel = index % 3, plane = isBgr ? 2 - channel : channel;
    planes[plane * size.height * size.width + index / 3] =
        static_cast<float>((sample * factor - mean[channel]) / deviation[channel]);
  }
  return result;
}

} // namespace mlc::tasks
