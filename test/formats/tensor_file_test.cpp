#include "formats/tensor_file.hpp"

#include "base/text.hpp"
#include "formats/labels.hpp"
#include "formats/reading.hpp"
#include "support.hpp"

namespace vkfuse {
namespace {

using namespace std::string_literals;

std::string npy(const std::string& type, const std::string& shape, const std::string& data,
                bool fortran = false, int version = 1) {
  const std::string header = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", type,
                                         fortran ? "True" : "False", shape);
  return "\x93NUMPY" + encode_little_endian(version, 2) +
         encode_little_endian(header.size(), version == 1 ? 2 : 4) + header + data;
}

std::string bytes_of(DType dtype, const std::vector<double>& values) {
  const Tensor tensor = Tensor::from_doubles({dtype, {std::ssize(values)}}, values);
  return {reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()};
}

const Input kInput{"x", DType::float32, {"batch", 2, 3}};
const std::vector<double> kValues{1, 2, 3, 4, 5, -6};
const std::string kFloats = bytes_of(DType::float32, kValues);

TEST_CASE("a tensor reads the same however it was saved, and says what was converted") {
  const std::vector<std::array<std::string, 3>> forms{
      {"x.bin", kFloats, ""},
      {"x.NPY", npy("<f4", "(1, 2, 3)", kFloats), ""},
      {"x.bin", npy("<f4", "(1L, 2L, 3L)", kFloats, false, 2), ""},
      {"x.npy", npy("<f4", "(2, 3)", kFloats, false, 3), "added the batch dimension: [2,3] to [1,2,3]"},
      {"x.npy", npy("<f4", "(1, 1, 2, 3)", kFloats), "removed the batch dimension: [1,1,2,3] to [1,2,3]"},
      {"x.npy", npy("<f8", "(1, 2, 3)", bytes_of(DType::float64, kValues)), "converted float64 to float32"},
      {"x.npy", npy("<f4", "(1, 2, 3)", bytes_of(DType::float32, {1, 4, 2, 5, 3, -6}), true),
       "converted from Fortran order"},
      {"x.npy", npy(">i2", "(1, 2, 3)", "\0\1\0\2\0\3\0\4\0\5\xFF\xFA"s),
       "converted from big-endian; converted int16 to float32"},
  };
  const Scratch scratch;
  for (const auto& [name, content, notes] : forms) {
    const LoadedTensor loaded = read_tensor(scratch.write(name, content), kInput);
    CHECK(loaded.tensor == Tensor::from_doubles({DType::float32, {1, 2, 3}}, kValues));
    CHECK(join(loaded.notes, "; ") == notes);
  }
  check_refused([&] { read_tensor(scratch.write("two.bin", kFloats + kFloats), kInput); },
                "add --shape x=2x2x3. That size fits float64");
  CHECK(read_tensor(scratch.write("b.bin", "\0\7"s), {"b", DType::boolean, {2}}).tensor ==
        Tensor::from_ints({DType::boolean, {2}}, {0, 1}));
}

TEST_CASE("a tensor that does not fit is refused with the likely cause") {
  struct Fault {
    std::string name;
    std::string content;
    std::string cause;
    Input input = kInput;
  };
  const Input ids{"ids", DType::int32, {1}};
  const std::vector<Fault> faults{
      {"x.bin",
       "abcdef",
       "holds 6 bytes; input 'x' is float32[2,3], 24 bytes. That size fits uint8.",
       {"x", DType::float32, {2, 3}}},
      {"x.bin", kFloats, "give --shape", {"x", DType::float32, {"a", "b"}}},
      {"x.bin", "", "holds 0 bytes"},
      {"x.txt", kFloats, "not a kind of input"},
      {"x.npy", "", "empty"},
      {"x.npy", "PK\x03\x04....", ".npz"},
      {"x.npy", npy("<f4", "(1, 2, 3)", "").substr(0, 30), "truncated"},
      {"x.npy", npy("<f4", "(1, 2, 3)", kFloats.substr(1)), "truncated"},
      {"x.npy", npy("<f4", "(1, 2, 3)", kFloats, false, 9), "version 9"},
      {"x.npy", npy("<f4", "(-1,)", ""), "negative"},
      {"x.npy", npy("<f4", "(4294967296, 4294967296)", ""), "too large"},
      {"x.npy", npy("|O", "(1,)", "pickle"), "type '|O'"},
      {"x.npy", npy("|u1", "(2, 3)", "abcdef"), "Raw pixels"},
      {"x.npy", npy("<f4", "(1, 1, 2, 3)", kFloats), "looks like NHWC", {"x", DType::float32, {1, 3, 1, 2}}},
      {"x.npy",
       npy("<f8", "(1,)", bytes_of(DType::float64, {1e300})),
       "does not fit",
       {"x", DType::float32, {1}}},
      {"x.npy", npy("<f4", "(1,)", bytes_of(DType::float32, {1.5})), "1.5 does not fit", ids},
      {"x.npy", npy("<i8", "(1,)", bytes_of(DType::int64, {0x1p32})), "4294967296 does not fit", ids},
  };
  const Scratch scratch;
  for (const Fault& fault : faults) {
    check_refused([&] { read_tensor(scratch.write(fault.name, fault.content), fault.input); }, fault.cause);
  }
}

TEST_CASE("a written tensor reads back") {
  const Scratch scratch;
  for (const Tensor& tensor :
       {Tensor::scalar(DType::float16, 0.5), Tensor::list({1, -2}), Tensor({DType::boolean, {2, 0, 3}})}) {
    write_npy(tensor, scratch / "y.npy");
    CHECK(read_npy(scratch / "y.npy").tensor == tensor);
  }
}

TEST_CASE("output files get safe and distinct names") {
  CHECK(safe_file_stems({"a/b", "a_b", "A_B", "../../up", "", "..", "nul", "-rf", "y.1"}) ==
        Names{"a_b_2", "a_b", "A_B_3", "up", "output", "output_2", "_nul", "rf", "y.1"});
  CHECK(safe_file_stems({std::string(1000, 'n')})[0].size() < 200);
}

TEST_CASE("labels come as lines or as JSON") {
  const Scratch scratch;
  for (const char* text :
       {"[cat]\ndog", "\xEF\xBB\xBF[cat] \r\ndog\r\n\r\n", R"(["[cat]", "dog"])",
        R"({"1": ["n02", "dog"], "0": ["n01", "[cat]"]})", R"({"id2label": {"0": "[cat]", "1": "dog"}})"}) {
    CHECK(read_labels(scratch.write("labels.txt", text)) == Names{"[cat]", "dog"});
  }
  check_refused([&] { read_labels(scratch.write("labels.json", R"({"5": "cat"})")); }, "not a class number");
  check_refused([&] { read_labels(scratch.write("labels.txt", "cat\r\n\xEA\xEE\xF2")); },
                "line 2 is not UTF-8");
  CHECK(model_labels({.metadata = R"({"vkfuse.labels": ["a"]})"}) == Names{"a"});
}

}  // namespace
}  // namespace vkfuse
