#include "frontend/builder/packed.h"

#include "frontend/builder/generic.h"
#include "frontend/builder/layout.h"

namespace mlc::importer {

Tensor unpack(Builder &b, const Tensor &bytes, int64_t bits, Element type) {
  if (bits == 8)
    return bytes;
  int64_t perByte = 8 / bits;
  auto read = [&](const Point &p) {
    Scalar field = (p[0] >> (p.indices.back() * bits).to(Element::U8)) & ((1 << bits) - 1);
    return isUnsigned(type) ? Scalar(b, field.value(), type) : field.to(type);
  };
  Tensor fields = generate(b, type, bytes.shape + Shape{perByte}, {whole(b, bytes)}, read);
  return reshape(b, fields, bytes.shape.with(bytes.rank() - 1, bytes.shape.back() * perByte));
}

} // namespace mlc::importer
