// Weights in their stored forms, and ONNX files that are damaged or past a limit.
#include "tests/frontend/files.h"
#include "tests/io/support.h"
#include "tests/support/model.h"

#include "llvm/Support/FormatVariadic.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <onnx/defs/parser.h>
#include <random>

namespace mlc::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using llvm::StringRef;

onnx::ModelProto parse(int opset, StringRef graph) {
  onnx::ModelProto model;
  REQUIRE(onnx::OnnxParser::Parse(model, onnxText(opset, graph).c_str()).IsOK());
  return model;
}

// Returns `w`, which is left to the caller to add.
onnx::ModelProto returningWeight() {
  return parse(21, "() => (float[] y) { y = Cast<to = 1>(w) }");
}

onnx::TensorProto &addWeight(onnx::ModelProto &model, onnx::TensorProto::DataType type,
                             int64_t count) {
  onnx::TensorProto &weight = *model.mutable_graph()->add_initializer();
  weight.set_name("w");
  weight.set_data_type(type);
  weight.add_dims(count);
  return weight;
}

std::string withExternalWeight(const std::string &location, const std::string &offset = "3") {
  onnx::ModelProto model = returningWeight();
  onnx::TensorProto &weight = addWeight(model, onnx::TensorProto::FLOAT, 5000);
  weight.set_data_location(onnx::TensorProto::EXTERNAL);
  for (auto [key, value] : {std::pair<const char *, std::string>("location", location),
                            {"offset", offset},
                            {"length", "20000"}}) {
    onnx::StringStringEntryProto *entry = weight.add_external_data();
    entry->set_key(key);
    entry->set_value(value);
  }
  return model.SerializeAsString();
}

Tensors run(StringRef path) { return Model(load(path), plain).call({}); }
Tensors run(const onnx::ModelProto &model) {
  return run(Folder().write("MODEL.ONNX", model.SerializeAsString()));
}

TEST_CASE("inline weights load from raw bytes and from typed fields") {
  Tensor values = seeded(io::f32Type, 5000, 1);
  onnx::ModelProto raw = returningWeight();
  addWeight(raw, onnx::TensorProto::FLOAT, 5000).set_raw_data(values.bytes().str());
  requireClose(run(raw), {values});
  requireClose(run(Folder().write("no_extension", raw.SerializeAsString())), {values});

  onnx::ModelProto halves = returningWeight();
  addWeight(halves, onnx::TensorProto::FLOAT16, 100).mutable_int32_data()->resize(100, 0xC100);
  requireClose(run(halves), tensors({"100xf32=-2.5"}));

  onnx::ModelProto nibbles = returningWeight();
  addWeight(nibbles, onnx::TensorProto::INT4, 3).set_raw_data("\x7F\x08");
  requireClose(run(nibbles), tensors({"3xf32=-1,7,-8"}));

  raw.mutable_graph()->mutable_initializer(0)->set_dims(0, 5001);
  CHECK_THAT(loadError(Folder().write("m.onnx", raw.SerializeAsString())),
             ContainsSubstring("initializer 'w': it has 20000 bytes"));
}

TEST_CASE("a large 4-bit weight keeps two elements in a byte") {
  for (int64_t row : {32, 33}) {
    onnx::ModelProto model = returningWeight();
    onnx::TensorProto &weight = addWeight(model, onnx::TensorProto::INT4, 3);
    weight.add_dims(row);
    weight.set_raw_data(std::string((3 * row + 1) / 2, '\x7E'));
    auto alternating = [&](const std::string &first) {
      std::string literal = "3x" + std::to_string(row) + "xf32=" + first;
      for (int64_t i = 1; i < 3 * row; ++i)
        literal += "," + (i % 2 == 0 ? first : "7");
      return tensors({literal});
    };
    requireClose(run(model), alternating("-2"));
    weight.set_data_type(onnx::TensorProto::UINT4);
    requireClose(run(model), alternating("14"));
    CHECK_THAT(load(Folder().write("m.onnx", model.SerializeAsString())),
               ContainsSubstring(row == 32 ? "> : tensor<3x16xi8>" : "> : tensor<50xi8>"));
    weight.mutable_raw_data()->pop_back();
    CHECK_THAT(loadError(Folder().write("m.onnx", model.SerializeAsString())),
               ContainsSubstring("bytes of data, but uint4[3, "));
  }
}

TEST_CASE("data_location alone says whether a weight is inline or external") {
  Folder folder;
  Tensor inside = seeded(io::f32Type, 5000, 1), outside = seeded(io::f32Type, 5000, 2);
  folder.write("w.bin", "pad" + outside.bytes().str());
  onnx::ModelProto model;
  REQUIRE(model.ParseFromString(withExternalWeight("w.bin")));
  onnx::TensorProto &weight = *model.mutable_graph()->mutable_initializer(0);
  weight.set_raw_data(inside.bytes().str());
  requireClose(run(folder.write("m.onnx", model.SerializeAsString())), {outside});
  // onnx.load and onnx.save leave a weight that was external with the default spelled out.
  weight.set_data_location(onnx::TensorProto::DEFAULT);
  requireClose(run(folder.write("m.onnx", model.SerializeAsString())), {inside});
  weight.clear_data_location();
  requireClose(run(folder.write("m.onnx", model.SerializeAsString())), {inside});
}

TEST_CASE("sparse initializers load with offsets and with coordinates") {
  onnx::ModelProto model = returningWeight();
  onnx::SparseTensorProto &weight = *model.mutable_graph()->add_sparse_initializer();
  weight.add_dims(2);
  weight.add_dims(3);
  REQUIRE(onnx::OnnxParser::Parse(*weight.mutable_values(), "float[2] w = {7, 8}").IsOK());
  auto withIndices = [&](const char *text) {
    weight.clear_indices();
    REQUIRE(onnx::OnnxParser::Parse(*weight.mutable_indices(), text).IsOK());
    return model;
  };
  requireClose(run(withIndices("int64[2] {1, 5}")), tensors({"2x3xf32=0,7,0,0,0,8"}));
  requireClose(run(withIndices("int64[2,2] {0, 1, 1, 2}")), tensors({"2x3xf32=0,7,0,0,0,8"}));
  CHECK_THAT(loadError(Folder().write("m.onnx",
                                      withIndices("int64[2,2] {0, 3, 1, 2}").SerializeAsString())),
             ContainsSubstring("entry 0 is out of range"));
}

TEST_CASE("an external weight with no length has that of its shape") {
  Folder folder;
  Tensor values = seeded(io::f32Type, 5000, 2);
  onnx::ModelProto model;
  REQUIRE(model.ParseFromString(withExternalWeight("w.bin")));
  onnx::TensorProto &weight = *model.mutable_graph()->mutable_initializer(0);
  weight.mutable_external_data()->RemoveLast();
  auto write = [&](const std::string &bytes) {
    folder.write("w.bin", "pad" + bytes);
    return folder.write("m.onnx", model.SerializeAsString());
  };
  requireClose(run(write(values.bytes().str())), {values});
  requireClose(run(write(values.bytes().str() + "the next weight")), {values});
  CHECK_THAT(loadError(write("short")), ContainsSubstring("it has 5 bytes of data"));

  weight.set_data_type(onnx::TensorProto::UINT4);
  weight.set_dims(0, 3);
  requireClose(run(write("\x21\x03 the next weight")), {tensor("3xf32=1,2,3")});
  weight.set_dims(0, 0);
  CHECK(run(write("the next weight")).front().elementCount() == 0);
}

TEST_CASE("external weights come only from the model's folder") {
  Folder folder;
  Tensor values = seeded(io::f32Type, 5000, 2);
  std::string bytes = "pad" + values.bytes().str();
  folder.write("model/data/w.bin", bytes);
  requireClose(run(folder.write("model/m.onnx", withExternalWeight("data/w.bin"))), {values});

  folder.write("cache/blobs/1", withExternalWeight("m.onnx_data"));
  folder.write("cache/blobs/2", bytes);
  folder.link("cache/snapshots/main/m.onnx_data", "../../blobs/2");
  requireClose(run(folder.link("cache/snapshots/main/m.onnx", "../../blobs/1")), {values});

  std::string outside = folder.write("model-other/w.bin", bytes);
  folder.link("model/link.bin", outside);
  folder.link("model/linked", "../model-other");
  auto errorFor = [&](const std::string &location, const std::string &offset = "3") {
    return loadError(folder.write("model/m.onnx", withExternalWeight(location, offset)));
  };
  for (const char *location :
       {outside.c_str(), "../model-other/w.bin", "link.bin", "linked/w.bin", "data"})
    CHECK_THAT(errorFor(location), ContainsSubstring("not a file in the model's folder"));
  CHECK_THAT(errorFor("missing.bin"),
             ContainsSubstring("missing.bin") && ContainsSubstring("No such file"));
  CHECK_THAT(errorFor("data/w.bin", "4"), ContainsSubstring("truncated"));
  CHECK_THAT(errorFor("data/w.bin", "-1"), ContainsSubstring("not a number"));
}

TEST_CASE("a Git LFS pointer is named") {
  Folder folder;
  const char *pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n";
  CHECK_THAT(loadError(folder.write("m.onnx", pointer)), ContainsSubstring("Git LFS pointer"));
  folder.write("w.bin", pointer);
  CHECK_THAT(loadError(folder.write("m.onnx", withExternalWeight("w.bin"))),
             ContainsSubstring("w.bin is a Git LFS pointer"));
}

TEST_CASE("every unsupported operator is listed at once") {
  CHECK_THAT(
      importError(20, R"((bool c, float[1] x) => (float[] y) {
    a = com.microsoft.BeamSearch(x)
    y = If<then_branch = t () => (float[] b) { b = ImageDecoder(a) }, else_branch = e () => (float[] d) { d = Nothing(a) }>(c)
  })"),
      ContainsSubstring("unsupported operators: ImageDecoder, Nothing, com.microsoft.BeamSearch"));
}

TEST_CASE("an inconsistent graph is refused with its cause") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"a = Add(x, y) y = Neg(a)", "cycle"},
      {"y = Neg(z)", "nothing produces 'z'"},
      {"y = Neg(x) y = Abs(x)", "defined twice"},
      {"y = Add(x, i)", "mix the types"},
      {"y = Sqrt(i)", "cannot be a tensor(int64)"},
      {"y = Neg(i)", "declared as float"},
      {"y = Add(x)", "input size 1"},
      {"y = Softmax<axis = 2>(x)", "axis 2 is out of range"},
      {"y = Transpose<perm = [0, 0]>(x)", "given twice"},
      {"t = Transpose(x) y = Add(x, t)", "Add 'y': the shapes [2, 3] and [3, 2] do not broadcast"},
      {"s = Constant<value_ints = [4, -1]>() y = Reshape(x, s)", "[2, 3] cannot become [4, -1]"},
      {"y = Cast<to = 8>(x)", "string is not supported"},
      {"y = Gelu(x)", "not in opset 18"},
  };
  for (const auto &[nodes, cause] : cases)
    CHECK_THAT(importError(18, "(float[2,3] x, int64[1] i) => (float[] y) {" + nodes + "}"),
               ContainsSubstring(cause));
  CHECK_THAT(importError(18, "(seq(float) x) => (int64 y) { y = SequenceLength(x) }"),
             ContainsSubstring("only tensors"));
  CHECK_THAT(importError(28, "(float x) => (float y) { y = Neg(x) }"),
             ContainsSubstring("opset 28"));
}

TEST_CASE("of several versions of the default domain, the highest holds") {
  // Before opset 13, Softmax works on everything from axis 1 on.
  for (auto [first, second] : {std::pair(11, 13), std::pair(13, 11)}) {
    for (const char *domain : {"", "ai.onnx"}) {
      onnx::ModelProto model =
          parse(first, "() => (float[] y) <float[1,2,2] x = {0, 0, 0, 0}> { y = Softmax(x) }");
      onnx::OperatorSetIdProto &opset = *model.add_opset_import();
      opset.set_domain(domain);
      opset.set_version(second);
      requireClose(run(model), tensors({"1x2x2xf32=0.5"}));
    }
  }
}

TEST_CASE("nodes out of order and a newer IR version are accepted") {
  onnx::ModelProto model =
      parse(18, "() => (float[] y) { y = Neg(c) c = Constant<value_float = 2.0>() }");
  model.set_ir_version(99);
  requireClose(run(model), tensors({"f32=-2"}));
}

TEST_CASE("names from a model cannot control the terminal") {
  onnx::ModelProto model = parse(18, "() => (float[] y) { y = Neg(x) }");
  model.mutable_graph()->mutable_node(0)->set_name("\x1b[2J\xff é");
  CHECK_THAT(loadError(Folder().write("m.onnx", model.SerializeAsString())),
             ContainsSubstring("Neg '\\x1B[2J\\xFF é'"));
}

TEST_CASE("a model past a limit is refused") {
  CHECK_THAT(
      importError(18, "(float[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1] x) => (float[] y) { y = Neg(x) }"),
      ContainsSubstring("limit of 16"));
  CHECK_THAT(
      importError(
          18,
          "() => (float[] y) <int64[2] s = {4294967296, 4294967296}> { y = ConstantOfShape(s) }"),
      ContainsSubstring("limit of 2^40"));

  auto calling = [](int levels, const char *last) {
    std::string text = "(float x) => (float y) { y = local.F0(x) }";
    for (int i = 0; i < levels; ++i)
      text += llvm::formatv(R"(<domain: "local"> F{0} (a) => (c) {{ b = {1}(a) c = {1}(b) })", i,
                            i + 1 < levels ? "local.F" + std::to_string(i + 1) : last);
    return text;
  };
  CHECK_THAT(importError(18, calling(22, "Neg")), ContainsSubstring("limit of 500000 nodes"));
  CHECK_THAT(importError(18, calling(2, "local.F0")), ContainsSubstring("call themselves"));

  std::string nodes = "y = Identity(x)";
  for (int i = 0; i < 30; ++i)
    nodes = "y = If<then_branch = t () => (float y) {" + nodes +
            "}, else_branch = e () => (float x) {}>(c)";
  std::string nested =
      parse(18, "(bool c, float x) => (float y) {" + nodes + "}").SerializeAsString();
  CHECK_THAT(loadError(Folder().write("m.onnx", nested)), ContainsSubstring("limit of 24"));
}

const std::vector<std::string> &specimens() {
  static const std::vector<std::string> graphs{
      R"((float[N,2,5,5] x, float[4,1,3,3] w, float[4] b) => (float[] y, int64[] at)
         <float[4] scales = {1, 1, 1.5, 2}, int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 0}, int64[1] k = {2}> {
        c = Conv<group = 2, pads = [1, 1, 1, 1], strides = [1, 2], dilations = [1, 1]>(x, w, b)
        n = BatchNormalization(c, b, b, b, b)
        t = ConvTranspose<strides = [2, 2], output_padding = [1, 0], group = 4>(n, w)
        p = AveragePool<kernel_shape = [2, 2], ceil_mode = 1, pads = [0, 1, 0, 1]>(t)
        r = Resize<mode = "cubic">(p, , scales)
        e = Pad<mode = "reflect">(r, pads)
        d = DepthToSpace<blocksize = 2>(e)
        y, at = TopK<axis = 2>(d, k)
      })",
      R"((int64[B,S] ids, float[9,4] table, float[1,8,4] w, float[1,8,2] r) => (float[] y, float[] z)
         <int64[1] zero = {0}, int64[1] two = {2}, int64[2] heads = {2, -1}, int64[2] parts = {1, 3}> {
        x = Gather(table, ids)
        shape = Shape(x)
        outer = Slice(shape, zero, two)
        target = Concat<axis = 0>(outer, heads)
        q = Reshape(x, target)
        s = Einsum<equation = "bihd,bjhd->bhij">(q, q)
        p = Softmax<axis = 3>(s)
        y = ReduceMean<keepdims = 0>(p, two)
        states = LSTM<hidden_size = 2>(x, w, r)
        left, right = Split<axis = 1>(table, parts)
        turned = Transpose<perm = [1, 0]>(left)
        z = Gemm(turned, right)
      })",
      R"((int64 n, bool c, float[2,3] x) => (float[] y, float[] sums, int64[] where) <float scale = {0.5}> {
        a, sums = Loop<body = b (int64 i, bool go, float[] v) => (bool go, float[] next, float[] sum) {
          next = If<then_branch = t () => (float[] u) { u = Concat<axis = 1>(v, x) },
                    else_branch = e () => (float[] w) { w = Neg(v) }>(c)
          sum = ReduceSum(next)
        }>(n, c, x)
        q = QuantizeLinear(a, scale)
        y = DequantizeLinear(q, scale)
        where = NonZero(x)
      })"};
  return graphs;
}

TEST_CASE("a truncated model is refused") {
  Folder folder;
  std::string bytes = parse(18, specimens()[0]).SerializeAsString();
  for (size_t size = 0; size < bytes.size(); size += 7)
    CHECK_THAT(loadError(folder.write("m.onnx", bytes.substr(0, size))),
               ContainsSubstring("truncated") || ContainsSubstring("empty") ||
                   ContainsSubstring("no opset"));
}

TEST_CASE("damaged text is refused by its file's name, or loads") {
  Folder folder;
  CHECK_THAT(loadError(folder.write("m.onnxtxt", StringRef("\xFF\xFE<\0i\0", 6))),
             ContainsSubstring("save it as UTF-8"));
  for (int seed = 0; seed < testing::fuzzRounds(); ++seed) {
    CAPTURE(seed);
    std::string text =
        testing::mutate(onnxText(18, specimens()[seed / 3 % specimens().size()]), seed);
    if (llvm::Expected<std::string> loaded = tryLoad(folder.write("m.onnxtxt", text)); !loaded)
      REQUIRE_THAT(llvm::toString(loaded.takeError()),
                   ContainsSubstring("m.onnxtxt") || ContainsSubstring("can be compiled only"));
  }
}

// Changes that keep the file well-formed, and so reach the operators.
void mutate(onnx::GraphProto &graph, std::mt19937_64 &random) {
  static const std::vector<int64_t> numbers{
      0, 1, -1, 2, 3, -2, 5, 17, 1 << 20, int64_t{1} << 40, INT64_MAX, INT64_MIN};
  auto any = [&](auto &list) -> auto & { return list[static_cast<int>(random() % list.size())]; };
  onnx::NodeProto &node = any(*graph.mutable_node());
  onnx::TensorShapeProto &shape =
      *any(*graph.mutable_input()).mutable_type()->mutable_tensor_type()->mutable_shape();
  onnx::TensorProto &weight = any(*graph.mutable_initializer());
  onnx::AttributeProto unused;
  onnx::AttributeProto &attribute =
      node.attribute().empty() ? unused : any(*node.mutable_attribute());
  uint64_t kind = random() % 9;
  if (kind == 0)
    any(*node.mutable_input()) = any(*graph.mutable_node()).output(0);
  else if (kind == 1)
    any(*node.mutable_input()) = any(*any(*graph.mutable_node()).mutable_input());
  else if (kind == 2 && !shape.dim().empty())
    any(*shape.mutable_dim()).set_dim_value(any(numbers));
  else if (kind == 3 && !shape.dim().empty())
    shape.mutable_dim()->RemoveLast();
  else if (kind == 4 && !weight.int64_data().empty())
    any(*weight.mutable_int64_data()) = any(numbers);
  else if (kind == 5)
    shape.add_dim()->set_dim_value(any(numbers));
  else if (attribute.has_i())
    attribute.set_i(any(numbers));
  else if (!attribute.ints().empty())
    any(*attribute.mutable_ints()) = any(numbers);
}

TEST_CASE("a mutated model loads or is refused by the importer's own checks") {
  Folder folder;
  std::mt19937_64 random(1);
  int loaded = 0;
  const int rounds = 5 * testing::fuzzRounds();
  for (int round = 0; round < rounds; ++round) {
    onnx::ModelProto model = parse(18, specimens()[round % specimens().size()]);
    bool damagesBytes = round % 4 == 0;
    for (uint64_t i = 0, count = damagesBytes ? 0 : 1 + random() % 3; i < count; ++i)
      mutate(*model.mutable_graph(), random);
    std::string bytes = model.SerializeAsString();
    if (damagesBytes)
      bytes[random() % bytes.size()] = static_cast<char>(random());
    CAPTURE(round);
    llvm::Expected<std::string> text = tryLoad(folder.write("m.onnx", bytes));
    if (text)
      ++loaded;
    else
      CHECK_THAT(llvm::toString(text.takeError()), !ContainsSubstring("the model is inconsistent"));
  }
  CHECK(loaded > rounds / 10);
  CHECK(loaded < rounds * 9 / 10);
}

} // namespace
} // namespace mlc::test
