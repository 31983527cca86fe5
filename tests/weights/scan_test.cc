#include "compiler/weights/scan.h"

#include "llvm/ADT/APFloat.h"
#include <catch2/catch_test_macros.hpp>

#include <cmath>

static bool fits(float number) {
  return mlc::fitsF16({reinterpret_cast<const char *>(&number), sizeof number}, [] {});
}

TEST_CASE("every finite f16 is halved to itself, and none of its neighbours is halved") {
  int wrong = 0;
  for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
    float number = llvm::APFloat(llvm::APFloat::IEEEhalf(), llvm::APInt(16, bits)).convertToFloat();
    if (std::isfinite(number))
      wrong += !fits(number) || mlc::narrowExactly(number) != bits ||
               fits(std::nextafter(number, INFINITY));
    else
      wrong += fits(number);
  }
  CHECK(wrong == 0);
  CHECK_FALSE(fits(65536));
  CHECK_FALSE(fits(0x1p-25F));
}
