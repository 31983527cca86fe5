#include "cli/io/print.h"
#include "cli/sparse_io/sparse_io.h"
#include "tests/io/support.h"

using namespace mlc;
using namespace mlc::testing;

namespace {

const std::string csr = "?x?xf64 d0:dense d1:compressed";
const std::string general = "%%MatrixMarket matrix coordinate real general\n";

// The tensor as a dense literal, or the error.
std::string read(const std::string &path, const std::string &type = csr) {
  llvm::Expected<io::Tensor> sparse = io::readSparseValue("@" + path, type);
  return sparse ? valueOf(io::formatSparse(*sparse)) : errorOf(std::move(sparse));
}

std::string readMtx(const std::string &text, const std::string &type = csr) {
  return read(scratchFile("a.mtx", text), type);
}

std::string readTns(const std::string &text, const std::string &type = csr) {
  return read(scratchFile("a.tns", text), type);
}

} // namespace

TEST_CASE("every kind of Matrix Market file is read") {
  auto [banner, body, expected] = GENERATE(table<std::string, std::string, std::string>({
      {"coordinate real general", "2 2 3\n2 1 1.5\n1 2 4\n2 1 1\n", "[0 4][2.5 0]"},
      {"coordinate real symmetric", "2 2 2\n1 1 2\n2 1 5\n", "[2 5][5 0]"},
      {"coordinate integer skew-symmetric", "2 2 1\n2 1 5\n", "[0 -5][5 0]"},
      {"coordinate pattern symmetric", "2 2 2\n2 1\n2 2\n", "[0 1][1 1]"},
      {"array real general", "2 2\n1\n2\n0\n4\n", "[1 0][2 4]"},
      {"array real symmetric", "2 2\n1\n2\n3\n", "[1 2][2 3]"},
      {"array real skew-symmetric", "2 2\n7\n", "[0 -7][7 0]"},
      {"coordinate real general", "2 2 0\n", "[0 0][0 0]"},
  }));
  CHECK(readMtx("%%MatrixMarket matrix " + banner + "\n" + body) == "2x2xf64=" + expected);
}

TEST_CASE("a Hermitian matrix is mirrored with its conjugate") {
  std::string path =
      scratchFile("h.mtx", "%%MatrixMarket matrix coordinate complex hermitian\n2 2 1\n2 1 3 4\n");
  io::Tensor dense = valueOf(io::readSparseFileAsDense("@" + path));
  CHECK(dense.parts().elements<double>().vec() == std::vector<double>{0, 0, 3, -4, 3, 4, 0, 0});
}

TEST_CASE("a Matrix Market file reads the same however it was saved") {
  std::string text =
      GENERATE(general + "1 2 1\n1 2 150", general + "1 2 1\n1 2 150 ",
               "\xEF\xBB\xBF" + general + "% note\n\n1 2 1\n\n% between\n\t1\t2\t+1.5D+2\n\n",
               std::string("%%matrixmarket MATRIX Coordinate REAL General\r\n1 2 1\r\n1 2 150\r\n"),
               std::string("%%MatrixMarket matrix coordinate real general\r1 2 1\r1 2 150\r"));
  CHECK(readMtx(text) == "1x2xf64=[0 150]");
}

TEST_CASE("a faulty Matrix Market file is refused by line") {
  auto [body, message] = GENERATE(table<std::string, std::string>({
      {"2 2 2\n1 1 1\n3 1 1\n", "Line 4: Row index out of bounds"},
      {"2 2 1\n1 0 1\n", "Line 3: Column index out of bounds"},
      {"2 2 3\n1 1 1\n", "Line 2: This line announces 3 entries, but the file has 1"},
      {"2 2 1\n1 1 1\n2 2 1\n", "Line 4: Too many lines"},
      {"2 2 1\n1 1 1,5\n", "Line 3: Unexpected text"},
      {"2 2 1\n1 1\n", "Line 3: Invalid"},
  }));
  CHECK_THAT(readMtx(general + body), ContainsSubstring("a.mtx") && ContainsSubstring(message));
  CHECK_THAT(readMtx("%%MatrixMarket matrix array real symmetric\n2 2\n1\n"),
             ContainsSubstring("Line 2"));
}

TEST_CASE("a file must fit the type") {
  std::string text = general + "3 1 1\n2 1 1.5\n";
  CHECK(readMtx(text, "?xf32 d0:compressed") == "3xf32=0 1.5 0");
  CHECK_THAT(readMtx(text, "4x1xf32 d0:dense d1:compressed"), ContainsSubstring("from 3x1xf32"));
  CHECK_THAT(readMtx(text, "?x?xf32 d0/2:dense d1:compressed d0%2:dense"),
             ContainsSubstring("blocks"));
  CHECK_THAT(readMtx(text, "?x?xi32 d0:dense d1:compressed"), ContainsSubstring("1.5"));
}

TEST_CASE("FROSTT files are read with and without a header") {
  CHECK(readTns("# note\r\n1 2 1.5\r\n\r\n2 1 -2") == "2x2xf64=[0 1.5][-2 0]");
  CHECK(readTns("2 1\n2 3\n1 2 7\n") == "2x3xf64=[0 7 0][0 0 0]");
  CHECK(readTns("1 1 7\n", "2x2xf64 d0:dense d1:compressed") == "2x2xf64=[7 0][0 0]");
  CHECK(readTns("2 5\n3 9007199254740993\n", "?xi64 d0:compressed") ==
        "3xi64=0 5 9007199254740993");
  CHECK_THAT(readTns("2 1\n2 3\n1 4 7\n"), ContainsSubstring("line 3: index 4 is out of range"));
  CHECK_THAT(readTns("2 2\n2 3\n1 1 7\n"), ContainsSubstring("after 1 of its 2 entries"));
  CHECK_THAT(readTns("1 1 7\n1 2 3 4\n"), ContainsSubstring("line 2: expected 2 indices"));
  CHECK_THAT(readTns("0 1 7\n"), ContainsSubstring("line 1: index 0"));
}

TEST_CASE("every format of SciPy's is read") {
  std::string path = "tests/sparse/data/" +
                     GENERATE(as<std::string>(), "coo", "csr", "csc", "bsr", "dia") + ".npz";
  CHECK(io::isSparseFile("@" + path));
  CHECK(read(path) == "2x4xf64=[1 0 0 2][0 3 0 0]");
}

TEST_CASE("a SciPy file may have any rank, but no index out of range") {
  io::Tensor dense = valueOf(io::readSparseFileAsDense("@tests/sparse/data/rank_3.npz"));
  CHECK(dense.elements<float>().vec() == std::vector<float>{1, 0, 0, 2, 0, 3, 0, 0});
  CHECK(dense.rank() == 3);
  CHECK_THAT(read("tests/sparse/data/bad_index.npz"), ContainsSubstring("index 2, out of range"));
}

TEST_CASE("what is written reads back") {
  std::string type = "?x?xf32 d1:dense d0:compressed";
  io::Tensor sparse = valueOf(io::readSparseValue("2x3xf32=0,0.1,0,-2,0,0", type));
  std::string path = scratchPath(GENERATE("out.mtx", "out.tns"));
  REQUIRE(llvm::toString(io::writeSparseFile(path, sparse)).empty());
  CHECK(valueOf(io::readSparseValue("@" + path, type)).bytes() == sparse.bytes());
}

TEST_CASE("a damaged file gives a tensor or an error") {
  auto [name, bytes] = GENERATE(table<std::string, std::string>({
      {"m.mtx", general + "3 3 2\n1 2 1.5\n3 1 2\n"},
      {"m.mtx", "%%MatrixMarket matrix array real skew-symmetric\n3 3\n1\n2\n3\n"},
      {"m.tns", "2 2\n3 3\n1 2 1.5\n3 1 2\n"},
  }));
  for (int seed = 0; seed < fuzzRounds(); ++seed)
    CHECK_FALSE(read(scratchFile(name, mutate(bytes, seed)), "?x?xf64 d0:compressed d1:compressed")
                    .empty());
}
