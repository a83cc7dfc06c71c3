#include "formats/reading.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "base/text.hpp"

namespace vkfuse {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

static_assert(std::endian::native == std::endian::little, "tensors borrow little-endian bytes from files");

struct Encoding {
  std::string_view mark;
  size_t unit;
  bool big_endian;
};

// UTF-32 comes first, as its little-endian mark begins with UTF-16's.
constexpr std::array<Encoding, 4> kWideEncodings{{{"\xFF\xFE\0\0"sv, 4, false},
                                                  {"\0\0\xFE\xFF"sv, 4, true},
                                                  {"\xFF\xFE", 2, false},
                                                  {"\xFE\xFF", 2, true}}};

// Text without a mark shows its encoding by the zeros around its first character, if that is ASCII.
bool starts_with_wide_ascii(std::string_view bytes, const Encoding& encoding) {
  if (bytes.size() < encoding.unit || bytes.size() % encoding.unit != 0) return false;
  const uint64_t first = decode_unsigned(bytes.substr(0, encoding.unit), encoding.big_endian);
  return first > 0 && first < 0x80;
}

std::string decode_wide(std::string_view bytes, const Encoding& encoding) {
  const auto unit_at = [&](size_t at) {
    return static_cast<char32_t>(decode_unsigned(bytes.substr(at, encoding.unit), encoding.big_endian));
  };
  std::string text;
  for (size_t at = 0; at + encoding.unit <= bytes.size(); at += encoding.unit) {
    char32_t character = unit_at(at);
    if (character >> 10U == 0x36U && unit_at(at + encoding.unit) >> 10U == 0x37U) {  // a surrogate pair
      at += encoding.unit;
      character = 0x10000U + ((character & 0x3FFU) << 10U) + (unit_at(at) & 0x3FFU);
    }
    const bool valid = character <= 0x10FFFF && character >> 11U != 0x1BU;
    append_utf8(text, valid ? character : U'\uFFFD');
  }
  return text;
}

bool is_inside(const fs::path& file, const fs::path& folder) {
  const fs::path relative = file.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

}  // namespace

std::string extension_of(const fs::path& path) { return to_lower(path.extension().string()); }

bool is_raw_extension(std::string_view extension) {
  return extension == ".bin" || extension == ".raw" || extension == ".dat";
}

void reject_stand_in(std::string_view bytes) {
  if (bytes.empty()) invalid("the file is empty");
  const std::string start = to_lower(bytes.substr(0, 32));
  if (start.starts_with("version https://git-lfs")) {
    invalid("this is a Git LFS pointer, not the file itself; fetch it with 'git lfs pull'");
  }
  if (start.starts_with("<!doctype html") || start.starts_with("<html")) {
    invalid("this is a web page; download the raw file instead");
  }
  if (bytes.starts_with("PK\x03\x04")) {
    invalid(
        "this is a zip archive, such as a PyTorch checkpoint or a .npz file; vkfuse reads ONNX and JSON "
        "models, and .npy tensors");
  }
  if (bytes.starts_with("\x1F\x8B\x08")) invalid("this is a gzip archive; unpack it first");
}

std::string decode_text(std::string_view bytes) {
  for (const Encoding& encoding : kWideEncodings) {
    if (bytes.starts_with(encoding.mark)) return decode_wide(bytes.substr(encoding.unit), encoding);
  }
  for (const Encoding& encoding : kWideEncodings) {
    if (starts_with_wide_ascii(bytes, encoding)) return decode_wide(bytes, encoding);
  }
  constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";
  while (bytes.starts_with(kUtf8Mark)) bytes.remove_prefix(kUtf8Mark.size());
  return to_utf8(bytes);
}

fs::path find_beside(const fs::path& model, std::string_view name) {
  const fs::path relative = fs::path(name).lexically_normal();
  if (name.empty() || name.find('\0') != std::string_view::npos)
    invalid("'{}' is not a file name", printable(name));
  if (relative.is_absolute() || *relative.begin() == "..") {
    invalid("'{}' leaves the model's folder; put the file beside the model", name);
  }
  std::error_code failure;
  fs::path path = link_target(model).parent_path() / relative;
  if (!fs::exists(path, failure)) path = model.parent_path() / relative;
  const fs::path target = fs::canonical(path, failure);
  if (failure) invalid("{}: {}; it must lie beside the model", path.string(), failure.message());
  // Download caches link both the model and its weights into one other folder.
  if (!is_inside(target, fs::canonical(model.parent_path() / ".", failure)) &&
      !is_inside(target, fs::canonical(model, failure).parent_path())) {
    invalid("'{}' is a link that leaves the model's folder; put the file beside the model", name);
  }
  if (!fs::is_regular_file(target, failure)) invalid("{}: is not a regular file", path.string());
  return path;
}

void check_shape(const Shape& shape) {
  if (shape.size() > kMaxRank) unsupported("rank {} is above the limit of {}", shape.size(), kMaxRank);
  element_count(shape);
}

Tensor borrow_tensor(TensorType type, const FileBytes& file, std::string_view bytes) {
  check_shape(type.shape);
  Tensor tensor(std::move(type), file.owner, std::as_bytes(std::span(bytes)));
  if (tensor.dtype() != DType::boolean) return tensor;
  Tensor normalized(tensor.type());
  std::transform(bytes.begin(), bytes.end(), normalized.writable_values<uint8_t>().begin(),
                 [](char byte) { return byte != 0 ? 1 : 0; });
  return normalized;
}

uint64_t decode_unsigned(std::string_view bytes, bool big_endian) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    value = (value << 8U) | static_cast<unsigned char>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return value;
}

std::string encode_little_endian(uint64_t value, size_t size) {
  std::string bytes;
  for (; bytes.size() < size; value >>= 8U) bytes += static_cast<char>(value & 0xFFU);
  return bytes;
}

}  // namespace vkfuse
