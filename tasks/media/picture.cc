#include "tasks/media/picture.h"

#include "io/error.h"
#include "llvm/Support/Endian.h"

#include <libexif/exif-data.h>
#include <stb/stb_image.h>

// Debian's build asserts that a filter's weights sum to nearly 1 before it normalises them, which
// the triangle's do not at some scales.
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#define STB_IMAGE_RESIZE_STATIC
#define STBIR_ASSERT(condition)
#include <stb/stb_image_resize.h>

#include <cmath>

using namespace llvm;

namespace mlc::tasks {
namespace {

constexpr auto exifMark = StringLiteral::withInnerNUL("Exif\0\0");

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
    return io::failure("a picture file of over 2 GB is not supported");
  // stb_image knows more formats, but does not notice when they are cut short.
  bool isJpeg = bytes.starts_with("\xFF\xD8");
  if (!isJpeg && !bytes.starts_with("\x89PNG"))
    return io::failure("not a JPEG or PNG picture");
  std::optional<Header> header = isJpeg ? readJpegHeader(bytes) : readPngHeader(bytes);
  if (!header)
    return io::failure("the picture's header is damaged, or of a kind that is not supported");
  if (header->width == 0 || header->height == 0 || header->height > maxPixels / header->width)
    return io::failure("the picture is {0} by {1}, but must have 1 to {2} pixels", header->width,
                       header->height, maxPixels);
  return *header;
}

} // namespace

Expected<io::Tensor> decodeUpright(StringRef bytes, int channels) {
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
    return io::failure("the picture is damaged or cut short");

  int64_t shape[] = {height, width, channels};
  int64_t strides[] = {int64_t{width} * channels, channels, 1};
  DLTensor view{.data = pixels.get(),
                .ndim = 3,
                .dtype = isDeep ? DLDataType{kDLUInt, 16, 1} : io::ui8Type,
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
  return io::Tensor::copyOf(view);
}

Expected<io::Tensor> cover(const io::Tensor &pixels, int64_t height, int64_t width) {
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
    return io::failure("a picture cannot be scaled to {0:f0} by {1:f0}", newWidth, newHeight);
  auto rows = static_cast<int>(newHeight);
  auto columns = static_cast<int>(newWidth);
  if (newHeight == oldHeight && newWidth == oldWidth)
    return pixels;

  Expected<io::Tensor> result = io::Tensor::create(pixels.type(), {rows, columns, channels});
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
                    pixels.type() == io::ui8Type ? STBIR_TYPE_UINT8 : STBIR_TYPE_UINT16, channels,
                    STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP, STBIR_EDGE_CLAMP,
                    STBIR_FILTER_TRIANGLE, STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR, nullptr))
    return io::failure("there is no memory to scale the picture");
  return result;
}

} // namespace mlc::tasks
