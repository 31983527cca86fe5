#include "cli/io/picture.h"

#include "cli/io/error.h"
#include "llvm/Support/Endian.h"

#include <libexif/exif-data.h>
#include <stb/stb_image.h>

// Debian's build asserts that a filter's weights sum to nearly 1 before it normalises them, which
// the triangle's do not at some scales.
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#define STB_IMAGE_RESIZE_STATIC
#define STBIR_ASSERT(condition)
#include <stb/stb_image_resize.h>

#include <array>
#include <cmath>

using namespace llvm;

namespace mlc::io {
namespace {

constexpr int64_t maxPixels = 1 << 28;
constexpr auto exifMark = StringLiteral::withInnerNUL("Exif\0\0");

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

int orientationOf(StringRef exif) {
  std::string marked = (exifMark + exif).str();
  ExifData *data = exif_data_new_from_data(StringRef(marked).bytes_begin(), marked.size());
  if (!data)
    return 1;
  ExifEntry *entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  int orientation = 1;
  if (entry && entry->size >= 2)
    orientation = exif_get_short(entry->data, exif_data_get_byte_order(data));
  exif_data_unref(data);
  return orientation;
}

// libexif's own search gives up at a comment or a table.
StringRef findJpegExif(StringRef bytes) {
  enum : uint8_t { FirstRestart = 0xD0, StartOfImage = 0xD8, StartOfScan = 0xDA, App1 = 0xE1 };
  while (true) {
    // Padding may follow a segment, and any number of FFs start a marker.
    bytes = bytes.substr(bytes.find('\xFF')).ltrim('\xFF');
    if (bytes.size() < 3 || bytes.bytes_begin()[0] == StartOfScan)
      return "";
    uint8_t marker = bytes.bytes_begin()[0];
    bool standsAlone = marker <= 1 || (marker >= FirstRestart && marker <= StartOfImage);
    size_t length = standsAlone ? 0 : support::endian::read16be(bytes.data() + 1);
    StringRef content = bytes.substr(1, length).substr(2);
    if (marker == App1 && content.consume_front(exifMark))
      return content;
    bytes = bytes.substr(1 + length);
  }
}

// The data of a PNG's first chunk of a type.
StringRef findPngChunk(StringRef bytes, StringRef type) {
  constexpr size_t signatureBytes = 8, headerBytes = 8, checksumBytes = 4;
  for (bytes = bytes.substr(signatureBytes); bytes.size() >= headerBytes;) {
    size_t length = support::endian::read32be(bytes.data());
    if (bytes.substr(4, 4) == type)
      return bytes.substr(headerBytes, length);
    bytes = bytes.substr(headerBytes + length + checksumBytes);
  }
  return "";
}

struct Header {
  int64_t width = 0;
  int64_t height = 0;
  // Cameras store pixels as the sensor lay, and record one of eight ways to turn them.
  int orientation = 1;
};

std::optional<Header> readJpegHeader(StringRef bytes) {
  int width = 0;
  int height = 0;
  if (!stbi_info_from_memory(bytes.bytes_begin(), static_cast<int>(bytes.size()), &width, &height,
                             nullptr))
    return std::nullopt;
  return Header{width, height, orientationOf(findJpegExif(bytes))};
}

// stb_image does not tell the size of a PNG that it finds too large.
std::optional<Header> readPngHeader(StringRef bytes) {
  StringRef sizes = findPngChunk(bytes, "IHDR");
  if (sizes.size() < 8)
    return std::nullopt;
  StringRef exif = findPngChunk(bytes, "eXIf");
  // Some writers copy it from a JPEG whole.
  exif.consume_front(exifMark);
  return Header{support::endian::read32be(sizes.data()),
                support::endian::read32be(sizes.data() + 4), orientationOf(exif)};
}

Expected<Header> readHeader(StringRef bytes) {
  if (bytes.size() > std::numeric_limits<int>::max())
    return failure("a picture file of over 2 GB is not supported");
  // stb_image knows more formats, but does not notice when they are cut short.
  bool isJpeg = bytes.starts_with("\xFF\xD8");
  if (!isJpeg && !bytes.starts_with("\x89PNG"))
    return failure("not a JPEG or PNG picture");
  std::optional<Header> header = isJpeg ? readJpegHeader(bytes) : readPngHeader(bytes);
  if (!header)
    return failure("the picture's header is damaged, or of a kind that is not supported");
  if (header->width == 0 || header->height == 0 || header->height > maxPixels / header->width)
    return failure("the picture is {0} by {1}, but must have 1 to {2} pixels", header->width,
                   header->height, maxPixels);
  return *header;
}

// Gives height x width x channels samples, of 8 bits or of 16 as the file has them.
Expected<Tensor> decodeUpright(StringRef bytes, int channels) {
  Expected<Header> header = readHeader(bytes);
  if (!header)
    return header.takeError();
  auto size = static_cast<int>(bytes.size());
  bool isDeep = stbi_is_16_bit_from_memory(bytes.bytes_begin(), size);
  int width = 0;
  int height = 0;
  int stored = 0;
  auto load = [&](auto decoder) -> void * {
    return decoder(bytes.bytes_begin(), size, &width, &height, &stored, channels);
  };
  std::unique_ptr<void, decltype(&stbi_image_free)> pixels(
      isDeep ? load(stbi_load_16_from_memory) : load(stbi_load_from_memory), stbi_image_free);
  if (!pixels)
    return failure("the picture is damaged or cut short");

  int64_t shape[] = {height, width, channels};
  int64_t strides[] = {int64_t{width} * channels, channels, 1};
  DLTensor view{.data = pixels.get(),
                .ndim = 3,
                .dtype = isDeep ? DLDataType{kDLUInt, 16, 1} : ui8Type,
                .shape = shape,
                .strides = strides};
  auto mirror = [&](int axis) {
    view.byte_offset += (shape[axis] - 1) * strides[axis] * (view.dtype.bits / 8);
    strides[axis] = -strides[axis];
  };
  if (is_contained({3, 4, 6, 7}, header->orientation))
    mirror(0);
  if (is_contained({2, 3, 7, 8}, header->orientation))
    mirror(1);
  if (is_contained({5, 6, 7, 8}, header->orientation)) {
    std::swap(shape[0], shape[1]);
    std::swap(strides[0], strides[1]);
  }
  return Tensor::copyOf(view);
}

// A negative size follows the other in proportion, or stays as it is.
Expected<Tensor> cover(const Tensor &pixels, int64_t height, int64_t width) {
  auto oldHeight = static_cast<double>(pixels.shape()[0]);
  auto oldWidth = static_cast<double>(pixels.shape()[1]);
  auto channels = static_cast<int>(pixels.shape()[2]);
  if (height < 0 && width < 0)
    return pixels;
  double scale =
      std::max(static_cast<double>(height) / oldHeight, static_cast<double>(width) / oldWidth);
  double newHeight = height < 0 ? std::ceil(oldHeight * scale) : static_cast<double>(height);
  double newWidth = width < 0 ? std::ceil(oldWidth * scale) : static_cast<double>(width);
  if (newHeight * newWidth < 1 || newHeight * newWidth > maxPixels)
    return failure("a picture cannot be scaled to {0:f0} by {1:f0}", newWidth, newHeight);
  auto rows = static_cast<int>(newHeight);
  auto columns = static_cast<int>(newWidth);
  if (newHeight == oldHeight && newWidth == oldWidth)
    return pixels;

  Expected<Tensor> result = Tensor::create(pixels.type(), {rows, columns, channels});
  if (!result)
    return result;
  auto keptRows = static_cast<int>(std::clamp(std::round(rows / scale), 1.0, oldHeight));
  auto keptColumns = static_cast<int>(std::clamp(std::round(columns / scale), 1.0, oldWidth));
  int64_t top = (pixels.shape()[0] - keptRows) / 2;
  int64_t left = (pixels.shape()[1] - keptColumns) / 2;
  int64_t pixelBytes = channels * pixels.type().bits / 8;
  int64_t rowBytes = pixels.shape()[1] * pixelBytes;
  if (!stbir_resize(pixels.bytes().data() + top * rowBytes + left * pixelBytes, keptColumns,
                    keptRows, static_cast<int>(rowBytes), result->data(), columns, rows, 0,
                    pixels.type() == ui8Type ? STBIR_TYPE_UINT8 : STBIR_TYPE_UINT16, channels,
                    STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP, STBIR_EDGE_CLAMP,
                    STBIR_FILTER_TRIANGLE, STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR, nullptr))
    return failure("there is no memory to scale the picture");
  return result;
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
  Expected<Tensor> pixels = decodeUpright(bytes, layout->channels);
  if (pixels)
    pixels = cover(*pixels, wanted.shape[layout->heightAxis], wanted.shape[layout->heightAxis + 1]);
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
