#include "formats/npy.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "formats/reading.hpp"

namespace vkfuse {
namespace {

// Such as "f4".
std::string code_of(DType dtype) { return fmt::format("{}{}", row_of(dtype).kind, size_of(dtype)); }

struct Header {
  DType dtype = DType::float32;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
};

std::string_view skip(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

// The rest of the header, which is a Python dictionary, from the value of `key` on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t at = header.find(key);
  const size_t colon = header.find(':', at);
  if (colon == std::string_view::npos) invalid("its header has no '{}'", key);
  return skip(header.substr(colon + 1), " \t\r\n");
}

Shape parse_shape(std::string_view text) {
  const size_t end = text.find(')');
  if (!text.starts_with('(') || end == std::string_view::npos) invalid("its header has a malformed shape");
  Shape shape;
  text = skip(text.substr(1, end - 1), " ");
  while (!text.empty()) {
    const auto parsed = std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    if (parsed.ec != std::errc()) invalid("its header has a malformed shape");
    text = skip(text.substr(parsed.ptr - text.data()), "L, ");  // Python 2 wrote 224L
  }
  check_shape(shape);
  return shape;
}

Header parse_header(std::string_view text) {
  std::string_view type = value_of(text, "descr");
  if (type.starts_with('[')) unsupported("it holds records; save one array of numbers");
  type = skip(type, "'\"");
  type = type.substr(0, type.find_first_of("'\""));
  const std::string_view order = value_of(text, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False")) invalid("its header has a malformed order");
  const auto* row = std::ranges::find_if(
      kDTypes, [&](const DTypeRow& one) { return code_of(one.dtype) == skip(type, "<>|="); });
  if (row == kDTypes.end())
    unsupported("it holds NumPy's type '{}'; save floats, integers or bools", type.substr(0, 20));
  return {row->dtype, type.starts_with('>'), order.starts_with("True"), parse_shape(value_of(text, "shape"))};
}

// Removes the magic, the version and the header from `bytes`.
Header take_header(std::string_view& bytes) {
  constexpr size_t kLengthAt = kNpyMagic.size() + 2;
  if (!bytes.starts_with(kNpyMagic)) {
    reject_stand_in(bytes);
    invalid("not a .npy file; write it with numpy.save, or name raw data .bin");
  }
  if (bytes.size() < kLengthAt + 4) invalid("the file is truncated");
  const int version = static_cast<unsigned char>(bytes[kNpyMagic.size()]);
  if (version < 1 || version > 3) unsupported("it has .npy format version {}; vkfuse reads 1 to 3", version);
  const size_t length_bytes = version == 1 ? 2 : 4;
  const uint64_t length = decode_unsigned(bytes.substr(kLengthAt, length_bytes));
  bytes.remove_prefix(kLengthAt + length_bytes);
  if (length > bytes.size()) invalid("the file is truncated within its header");
  const std::string_view text = bytes.substr(0, length);
  bytes.remove_prefix(length);
  return parse_header(text);
}

// Copies the elements to row-major little-endian order.
Tensor rearrange(const Header& header, std::string_view data) {
  const DType dtype = header.dtype;
  Tensor tensor({dtype, header.shape});
  const size_t size = size_of(header.dtype);
  const Ints strides = strides_of(header.shape);
  const int64_t count = tensor.count();
  for (int64_t from = 0; from < count; ++from) {
    uint64_t bits = decode_unsigned(data.substr(from * size, size), header.big_endian);
    if (dtype == DType::boolean) bits = bits != 0 ? 1 : 0;
    int64_t to = header.fortran_order ? 0 : from;
    int64_t rest = from;
    for (size_t axis = 0; header.fortran_order && axis < strides.size(); ++axis) {
      to += rest % header.shape[axis] * strides[axis];
      rest /= header.shape[axis];
    }
    std::memcpy(&tensor.writable_bytes()[to * size_of(dtype)], &bits, size_of(dtype));
  }
  return tensor;
}

}  // namespace

LoadedTensor parse_npy(const FileBytes& file) {
  std::string_view data = file.text();
  const Header header = take_header(data);
  const size_t needed = element_count(header.shape) * size_of(header.dtype);
  if (data.size() != needed) {
    invalid("its shape {} needs {} bytes of data, but it has {}; {}", to_string(header.shape), needed,
            data.size(), data.size() < needed ? "the file is truncated" : "does it hold several arrays?");
  }
  Names notes;
  if (header.big_endian) notes.emplace_back("converted from big-endian");
  if (header.fortran_order) notes.emplace_back("converted from Fortran order");
  if (notes.empty()) return {borrow_tensor({header.dtype, header.shape}, file, data), {}};
  return {rearrange(header, data), notes};
}

LoadedTensor read_npy(const std::filesystem::path& path) {
  const FileBytes file = read_file(path);
  return within(path.string(), [&] { return parse_npy(file); });
}

std::string npy_header(const TensorType& type) {
  constexpr int64_t kPrefixBytes = kNpyMagic.size() + 4;
  constexpr int64_t kAlignment = 64;
  constexpr int64_t kLongestSize = 19;
  std::string dims;
  for (const int64_t size : type.shape) dims += fmt::format("{}, ", size);
  const int64_t spare = kLongestSize - static_cast<int64_t>(dims.empty() ? 0 : dims.find(','));
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                  size_of(type.dtype) == 1 ? '|' : '<', code_of(row_of(type.dtype).in_numpy), dims);
  header.resize(round_up(kPrefixBytes + std::ssize(header) + spare + 1, kAlignment) - kPrefixBytes, ' ');
  header.back() = '\n';
  return std::string(kNpyMagic) + encode_little_endian(1, 2) + encode_little_endian(header.size(), 2) +
         header;
}

void write_npy(const Tensor& tensor, const std::filesystem::path& path) {
  AtomicFile file(path);
  file.write(npy_header(tensor.type()));
  file.write(tensor.cast(row_of(tensor.dtype()).in_numpy).bytes());
  file.commit();
}

}  // namespace vkfuse
