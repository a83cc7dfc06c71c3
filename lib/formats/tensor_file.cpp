#include "formats/tensor_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <unordered_set>

#include "base/text.hpp"
#include "formats/npy.hpp"
#include "formats/reading.hpp"

namespace vkfuse {
namespace {

bool matches(const Shape& shape, const std::vector<Dim>& dims) {
  return std::equal(shape.begin(), shape.end(), dims.begin(), dims.end(), [](int64_t size, const Dim& dim) {
    return std::holds_alternative<std::string>(dim) || std::get<int64_t>(dim) == size;
  });
}

// With a leading 1 added or removed, if that gives it the rank.
Shape with_rank(Shape shape, size_t rank) {
  if (shape.size() + 1 == rank) shape.insert(shape.begin(), 1);
  if (shape.size() == rank + 1 && shape[0] == 1) shape.erase(shape.begin());
  return shape;
}

std::string shape_advice(const Shape& shape, const std::vector<Dim>& dims) {
  if (shape.size() != dims.size() || shape.empty()) return {};
  if (shape.size() == 4 && matches({shape[0], shape[3], shape[1], shape[2]}, dims)) {
    return ". It looks like NHWC (channels last), and the model takes NCHW: transpose it";
  }
  if (shape.size() == 4 && matches({shape[0], shape[2], shape[3], shape[1]}, dims)) {
    return ". It looks like NCHW (channels first), and the model takes NHWC: transpose it";
  }
  if (shape.size() == 2 && matches({shape[1], shape[0]}, dims)) return ". Is it transposed?";
  if (shape.size() > 1 && matches({shape.begin() + 1, shape.end()}, {dims.begin() + 1, dims.end()})) {
    return ". Only the batch size differs";
  }
  return {};
}

// Floats may round. Any other change of a value is refused.
Tensor convert(const Tensor& tensor, const Input& input) {
  if (tensor.dtype() == DType::uint8 && is_float(input.dtype)) {
    invalid(
        "it holds uint8, but '{}' is {}. Raw pixels need scaling first: convert them, or give the picture "
        "itself",
        input.name, declared_type(input));
  }
  Tensor converted = tensor.cast(input.dtype);
  const bool rounds = is_float(tensor.dtype()) && is_float(input.dtype);
  const int64_t count = tensor.count();
  for (int64_t i = 0; i < count; ++i) {
    const double before = tensor.get_double(i);
    const double after = converted.get_double(i);
    if (rounds ? std::isfinite(before) != std::isfinite(after) : before != after) {
      invalid("it holds {}, and its value {} does not fit '{}', which is {}", name_of(tensor.dtype()), before,
              input.name, declared_type(input));
    }
  }
  return converted;
}

std::string size_advice(size_t bytes, const TensorType& type) {
  const auto count = static_cast<size_t>(type.count());
  if (count == 0 || bytes == 0) return {};
  for (const DType other :
       {DType::uint8, DType::float16, is_float(type.dtype) ? DType::float32 : DType::int32,
        is_float(type.dtype) ? DType::float64 : DType::int64}) {
    if (bytes == count * size_of(other)) return fmt::format(" That size fits {}.", name_of(other));
  }
  return bytes % type.bytes() == 0 ? fmt::format(" That size fits {} of them.", bytes / type.bytes()) : "";
}

LoadedTensor read_raw(const FileBytes& file, const Input& input, const std::string& path) {
  const size_t bytes = file.bytes.size();
  TensorType type{input.dtype, {}};
  std::vector<size_t> open;
  for (const Dim& dim : input.dims) {
    if (std::holds_alternative<std::string>(dim)) open.push_back(type.rank());
    type.shape.push_back(std::holds_alternative<int64_t>(dim) ? std::get<int64_t>(dim) : 1);
  }
  if (open.size() > 1 || !input.has_rank) {
    fail(ErrorKind::usage,
         "{}: a raw file cannot tell the shape of '{}', which is {}; give --shape, or a .npy file", path,
         input.name, declared_type(input));
  }
  if (const size_t unit = type.bytes(); bytes != unit) {
    if (bytes > 0) within(path, [&] { reject_stand_in(file.text()); });
    if (open.empty() || bytes == 0 || unit == 0 || bytes % unit != 0) {
      invalid("{} holds {} bytes; input '{}' is {}, {}{} bytes.{}", path, bytes, input.name,
              declared_type(input), open.empty() ? "" : "a multiple of ", unit, size_advice(bytes, type));
    }
    // Twice the bytes may as well be one item of a wider type.
    const std::string advice = size_advice(bytes, type);
    type.shape[open[0]] = static_cast<int64_t>(bytes / unit);
    fail(
        ErrorKind::usage,
        "{} holds {} bytes, and a raw file does not say its type or shape. If it is {}, add --shape {}={}.{}",
        path, bytes, to_string(type), input.name, fmt::join(type.shape, "x"), advice);
  }
  return {within(path, [&] { return borrow_tensor(type, file, file.text()); }), {}};
}

// Windows takes these for devices, whatever their extension.
bool is_reserved(const std::string& stem) {
  const std::string base = to_lower(stem.substr(0, stem.find('.')));
  return base == "con" || base == "prn" || base == "aux" || base == "nul" ||
         (base.size() == 4 && (base.starts_with("com") || base.starts_with("lpt")) &&
          std::isdigit(base[3]) != 0);
}

std::string safe_stem(const std::string& name) {
  constexpr size_t kLongest = 120;
  std::string stem = name.substr(0, kLongest);
  for (char& c : stem) {
    const bool plain = static_cast<unsigned char>(c) < 0x80 && std::isalnum(c) != 0;
    if (!plain && c != '-' && c != '.') c = '_';
  }
  stem.erase(0, stem.find_first_not_of("_.-"));
  if (stem.empty()) return "output";
  return is_reserved(stem) ? "_" + stem : stem;
}

}  // namespace

std::string declared_type(const Input& input) {
  if (!input.has_rank) return fmt::format("{} of any shape", name_of(input.dtype));
  Names dims;
  for (const Dim& dim : input.dims) {
    const auto* name = std::get_if<std::string>(&dim);
    dims.push_back(name ? *name : std::to_string(std::get<int64_t>(dim)));
  }
  return fmt::format("{}[{}]", name_of(input.dtype), join(dims, ","));
}

LoadedTensor fit_to_input(LoadedTensor loaded, const Input& input) {
  Tensor& tensor = loaded.tensor;
  const Shape shape = input.has_rank ? with_rank(tensor.shape(), input.dims.size()) : tensor.shape();
  if (!allows(input, shape)) {
    invalid("it holds {}, but '{}' is {}{}", to_string(tensor.type()), input.name, declared_type(input),
            shape_advice(shape, input.dims));
  }
  if (shape != tensor.shape()) {
    loaded.notes.push_back(fmt::format("{} the batch dimension: {} to {}",
                                       shape.size() > tensor.shape().size() ? "added" : "removed",
                                       to_string(tensor.shape()), to_string(shape)));
    tensor = tensor.reshaped(shape);
  }
  if (tensor.dtype() != input.dtype) {
    loaded.notes.push_back(fmt::format("converted {} to {}", name_of(tensor.dtype()), name_of(input.dtype)));
    tensor = convert(tensor, input);
  }
  return loaded;
}

LoadedTensor read_tensor(const std::filesystem::path& path, const Input& input) {
  const FileBytes file = read_file(path);
  const std::string extension = extension_of(path);
  const bool npy = extension == ".npy" || file.text().starts_with(kNpyMagic);
  if (!npy && (extension.empty() || is_raw_extension(extension))) {
    return read_raw(file, input, path.string());
  }
  return within(path.string(), [&] {
    if (npy) return fit_to_input(parse_npy(file), input);
    reject_stand_in(file.text());
    invalid("not a kind of input that vkfuse reads: give a .npy, .npz or .bin file, or a picture");
  });
}

Names safe_file_stems(const Names& names) {
  // Names that are safe as they stand keep their form, wherever they come in the list.
  std::unordered_set<std::string> taken;
  Names stems(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    if (safe_stem(names[i]) == names[i] && taken.insert(to_lower(names[i])).second) stems[i] = names[i];
  }
  std::unordered_map<std::string, size_t> uses;
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string base = safe_stem(names[i]);
    while (stems[i].empty()) {
      const size_t use = ++uses[to_lower(base)];
      const std::string stem = use == 1 ? base : fmt::format("{}_{}", base, use);
      if (taken.insert(to_lower(stem)).second) stems[i] = stem;
    }
  }
  return stems;
}

}  // namespace vkfuse
