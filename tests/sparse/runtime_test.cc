// COO buffers, and the sparse part of the C API.
#include "runtime/mlc.h"
#include "runtime/sparse/coo.h"
#include "tests/io/support.h"

#include <algorithm>
#include <array>
#include <cstring>

using namespace mlc::testing;

namespace {

template <typename T>
struct Array {
  DLTensor view(uint8_t code = kDLInt) {
    if (shape.empty())
      shape = {std::ssize(elements)};
    return {elements.data(),
            {kDLCPU, 0},
            static_cast<int32_t>(shape.size()),
            {code, 8 * sizeof(T), 1},
            shape.data()};
  }

  std::vector<T> elements;
  std::vector<int64_t> shape;
};

using Sparse = std::unique_ptr<DLTensor, decltype(&mlcSparseTensorFree)>;
using Numbers = std::vector<int64_t>;

const std::array<int64_t, 2> shape = {4, 4};

// Null on an error.
Sparse fromEntries(const std::string &levels, const Numbers &coordinates, const Numbers &values) {
  Array<int64_t> at{coordinates, {std::ssize(values), 2}}, stored{values};
  DLTensor atView = at.view(), storedView = stored.view(), *tensor = nullptr;
  mlcSparseTensorFromEntries(("?x?xi64 " + levels).c_str(), 2, shape.data(), &atView, &storedView,
                             &tensor);
  return {tensor, mlcSparseTensorFree};
}

Sparse fromLevels(const std::string &levels, const std::vector<Numbers> &numbers) {
  std::vector<Array<int64_t>> arrays(numbers.size());
  std::vector<DLTensor> views(numbers.size());
  for (size_t i = 0; i < numbers.size(); ++i) {
    arrays[i].elements = numbers[i];
    views[i] = arrays[i].view();
  }
  DLTensor *tensor = nullptr;
  mlcSparseTensorFromLevels(("?x?xi64 " + levels).c_str(), 2, shape.data(), views.data(),
                            static_cast<int32_t>(views.size()), &tensor);
  return {tensor, mlcSparseTensorFree};
}

std::vector<Numbers> arraysOf(const Sparse &tensor) {
  REQUIRE(tensor);
  std::vector<Numbers> arrays;
  DLTensor view;
  while (mlcSparseTensorArray(tensor.get(), static_cast<int32_t>(arrays.size()), &view) == MLC_OK) {
    arrays.emplace_back();
    for (int64_t i = 0; i < view.shape[0]; ++i)
      arrays.back().push_back(mlcSparseLoad(view.data, view.dtype.bits / 8, i));
  }
  return arrays;
}

const std::string csr = "d0:dense d1:compressed";
const std::string coo = "d0:compressed,nonunique d1:singleton";

int allocationsLeft = 0, blocksHeld = 0;

} // namespace

TEST_CASE("entries in any order become each format's arrays") {
  auto [levels, arrays] = GENERATE(table<std::string, std::vector<Numbers>>({
      {csr + " pos8 crd16", {{0, 2, 2, 2, 3}, {0, 3, 1}, {4, 2, 4}}},
      {"d1:dense d0:compressed", {{0, 1, 2, 2, 3}, {0, 3, 0}, {4, 4, 2}}},
      {"d0:compressed d1:compressed", {{0, 2}, {0, 3}, {0, 2, 3}, {0, 3, 1}, {4, 2, 4}}},
      {coo, {{0, 3}, {0, 0, 3}, {0, 3, 1}, {4, 2, 4}}},
      {coo + ",nonunique", {{0, 4}, {0, 0, 3, 3}, {0, 3, 1, 1}, {4, 2, 1, 3}}},
      {"d0:dense d1:loose_compressed", {{0, 2, 2, 2, 2, 2, 2, 3}, {0, 3, 1}, {4, 2, 4}}},
      {"d0/2:dense d1/2:compressed d0%2:dense d1%2:dense",
       {{0, 2, 3}, {0, 1, 0}, {4, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 4}}},
      {"d0:dense d1/4:dense d1%4:structured2",
       {{0, 3, 0, 1, 0, 1, 0, 1}, {4, 2, 0, 0, 0, 0, 0, 4}}},
  }));
  CAPTURE(levels);
  CHECK(arraysOf(fromEntries(levels, {3, 1, 0, 3, 3, 1, 0, 0}, {1, 2, 3, 4})) == arrays);
  CHECK(arraysOf(fromLevels(levels, arrays)) == arrays);

  MlcSparseType type;
  std::string text = "?x4xi64 " + levels, printed(text.size(), ' ');
  REQUIRE(mlcSparseParseType(text.c_str(), &type));
  CHECK(mlcSparsePrintType(&type, printed.data(), printed.size() + 1) == text.size());
  CHECK(printed == text);
}

TEST_CASE("a tensor gives back its shape and entries") {
  Sparse tensor = fromEntries("d1:dense d0:compressed", {0, 3, 2, 1}, {5, 6});
  int32_t rank = 0;
  const int64_t *sizes = nullptr;
  int64_t count = 0;
  REQUIRE(mlcSparseTensorShape(tensor.get(), &rank, &sizes, &count) == MLC_OK);
  CHECK(Numbers{rank, sizes[0], sizes[1], count} == Numbers{2, 4, 4, 2});
  Numbers coordinates(4), values(2);
  REQUIRE(mlcSparseTensorEntries(tensor.get(), coordinates.data(), values.data()) == MLC_OK);
  CHECK(coordinates == Numbers{2, 1, 0, 3});
  CHECK(values == Numbers{6, 5});

  Array<int8_t> other{std::vector<int8_t>(4096)};
  DLTensor view = other.view();
  CHECK(mlcSparseTensorShape(&view, &rank, &sizes, &count) == MLC_INVALID_ARGUMENT);
}

TEST_CASE("malformed arrays are refused") {
  auto [levels, arrays, message] = GENERATE(table<std::string, std::vector<Numbers>, std::string>({
      {csr, {{1, 1, 1, 1, 1}, {0}, {1}}, "start at 0"},
      {csr, {{0, 9, 1, 1, 1}, {0}, {1}}, "never decrease"},
      {csr, {{0, -1, 1, 1, 1}, {0}, {1}}, "never decrease"},
      {csr, {{0, 1, 1, 1, INT64_MAX}, {0}, {1}}, "shorter"},
      {csr, {{0, 1, 1, 1}, {0}, {1}}, "shorter"},
      {csr, {{0, 1, 1, 1, 1}, {0}, {}}, "shorter"},
      {csr, {{0, 1, 1, 1, 1}, {4}, {1}}, "out of range"},
      {csr, {{0, 2, 2, 2, 2}, {1, 1}, {1, 1}}, "repeated"},
      {csr + " crd8", {{0, 1, 1, 1, 1}, {256}, {1}}, "crdWidth"},
      {csr, {{0, 0, 0, 0, 0}, {}}, "has 3 arrays"},
      {coo, {{0, 2}, {1, 0}, {0, 0}, {1, 1}}, "unsorted"},
      {coo, {{0, 2}, {1, 1}, {2, 1}, {1, 1}}, "unsorted"},
      {"d0:dense d0:compressed", {}, "is null"},
      {"d0:dense d0:compressed", {{1}}, "not a sparse type"},
      {"d0:singleton d1:dense", {{1}}, "not a sparse type"},
  }));
  CHECK_FALSE(fromLevels(levels, arrays));
  CHECK_THAT(mlcLastError(), ContainsSubstring(message));
}

TEST_CASE("entries that the type cannot hold are refused") {
  auto [levels, coordinates, message] = GENERATE(table<std::string, Numbers, std::string>({
      {csr, {0, 0, 0, 1, 0, 4}, "out of range"},
      {"d0/2:dense d1:compressed d0%2:dense", {0, 0, 0, 1, -1, 0}, "out of range"},
      {"d0/3:dense d1:compressed d0%3:dense", {0, 0, 0, 1, 0, 2}, "blocks"},
      {"d0:compressed d1:singleton", {0, 0, 1, 1, 1, 2}, "more entries"},
      {"d0:dense d1/4:dense d1%4:structured2", {0, 0, 0, 1, 0, 2}, "more entries"},
  }));
  CHECK_FALSE(fromEntries(levels, coordinates, {1, 2, 3}));
  CHECK_THAT(mlcLastError(), ContainsSubstring(message));
}

TEST_CASE("the sort is stable with any number of threads") {
  MlcSparseType type;
  REQUIRE(mlcSparseParseType("?x?x?xi64 d0:compressed d1:compressed d2:compressed", &type));
  std::array<int64_t, 3> sizes = {7, INT64_C(1) << 40, 3000};
  MlcCooResources resources = mlcCooHeap();
  resources.threads = GENERATE(1, 3);
  MlcCoo *buffer = mlcCooCreate(resources, &type, sizes.data());
  std::mt19937 random(1);
  auto below = [&](int64_t limit) { return static_cast<int64_t>(random()) % limit; };
  std::vector<std::array<int64_t, 4>> entries(100000);
  int64_t number = 0;
  for (auto &entry : entries) {
    entry = {below(7), below(5) << 37 | below(3), below(3000), number++};
    mlcCooAppendAt(buffer, entry.data(), &entry[3]);
  }
  REQUIRE(mlcCooSort(buffer) == MLC_SPARSE_OK);
  std::ranges::sort(entries);
  CHECK(std::memcmp(buffer->entries, entries.data(), entries.size() * sizeof entries[0]) == 0);
  mlcCooRelease(buffer);
}

TEST_CASE("a lack of memory at any point is reported, and leaks nothing") {
  MlcSparseType type;
  REQUIRE(mlcSparseParseType("?xi64 d0:compressed", &type));
  MlcCooResources resources = mlcCooHeap();
  resources.allocate = [](MlcContext *, int64_t bytes) -> void * {
    if (allocationsLeft-- <= 0)
      return nullptr;
    ++blocksHeld;
    return std::malloc(bytes);
  };
  resources.release = [](MlcContext *, void *block) {
    --blocksHeld;
    std::free(block);
  };
  // The buffer itself, its entries twice, and two for the sort.
  int allowed = allocationsLeft = GENERATE(1, 2, 3, 4, 5);
  int64_t size = 300;
  MlcCoo *buffer = mlcCooCreate(resources, &type, &size);
  for (int64_t i = size; i-- > 0;)
    mlcCooAppendAt(buffer, &i, &i);
  CHECK(mlcCooFinish(buffer) == (allowed == 5 ? MLC_SPARSE_OK : MLC_SPARSE_NO_MEMORY));
  mlcCooRelease(buffer);
  CHECK(blocksHeld == 0);
}

TEST_CASE("duplicates add up in every element type") {
  auto sum = [](MlcElementType type, auto a, auto b) {
    mlcSparseAdd(type, &a, &b);
    return a;
  };
  CHECK(sum({kDLFloat, 16}, uint16_t{0x3c00}, uint16_t{0x4000}) == 0x4200);
  CHECK(sum({kDLBfloat, 16}, uint16_t{0x3f80}, uint16_t{0x4000}) == 0x4040);
  CHECK(sum({kDLInt, 8}, int8_t{127}, int8_t{1}) == -128);
  CHECK(sum({kDLBool, 8}, uint8_t{1}, uint8_t{1}) == 1);
  CHECK(sum({kDLComplex, 64}, std::array{1.F, 2.F}, std::array{3.F, 5.F}) == std::array{4.F, 7.F});
}

// Compiled models hold sparse constants in this layout, and generated code reads it.
TEST_CASE("the bytes of version 1 are still a tensor") {
  std::string bytes = contentsOf("tests/sparse/data/csr_v1.bin");
  Sparse tensor = fromEntries(csr + " pos32 crd16", {3, 1, 0, 3}, {5, 6});
  REQUIRE(tensor);
  CHECK(std::string(static_cast<char *>(tensor->data), tensor->shape[0]) == bytes);
}
