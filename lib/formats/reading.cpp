#include "formats/reading.hpp"

#include <iconv.h>

#include <algorithm>
#include <bit>

#include "base/text.hpp"

namespace vkfuse {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little, "tensors borrow little-endian bytes from files");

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
        "this is a zip archive, such as a PyTorch checkpoint; vkfuse reads ONNX and JSON "
        "models, and .npy and .npz tensors");
  }
  if (bytes.starts_with("\x1F\x8B\x08")) invalid("this is a gzip archive; unpack it first");
}

std::string decode_text(std::string_view bytes) {
  constexpr std::string_view kAdvice = "save it as UTF-8";
  const bool wide = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
  const std::unique_ptr<void, decltype(&iconv_close)> converter(
      iconv_open("UTF-8", wide ? "UTF-16" : "UTF-8"), iconv_close);
  std::string text(wide ? bytes.size() / 2 * 3 : bytes.size(), '\0');
  char* from = const_cast<char*>(bytes.data());
  char* to = text.data();
  size_t left = bytes.size();
  size_t room = text.size();
  iconv(converter.get(), &from, &left, &to, &room);
  text.resize(text.size() - room);
  if (text.find('\0') != std::string::npos)
    invalid("it holds zero bytes, as do UTF-32 and UTF-16 without a byte order mark; {}", kAdvice);
  if (left > 0) {
    invalid("line {} is not {}; {}", split_lines(text + '.').size(),
            wide ? "UTF-16" : "UTF-8, and may be in a Windows code page", kAdvice);
  }
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  while (text.starts_with(kMark)) text.erase(0, kMark.size());
  return text;
}

std::string read_text(const fs::path& path) {
  const FileBytes file = read_file(path);
  return within(path.string(), [&] {
    reject_stand_in(file.text());
    return decode_text(file.text());
  });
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
