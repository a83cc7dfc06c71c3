#include "formats/json/numbers.hpp"
#include "base/text.hpp"

#include <fmt/format.h>

#include <cmath>

namespace vkfuse {
namespace {

// "-0" would be read as an integer, and lose its sign.
Json json_double(double value) {
  const bool plain = std::isfinite(value) && (value != 0 || !std::signbit(value));
  return plain ? Json::verbatim(fmt::format("{}", value)) : value;
}

// A float's shortest form, unless reading it as a double and rounding again would miss the float.
Json json_float(double value) {
  if (!std::isfinite(value) || value == 0) return json_double(value);
  const std::string text = fmt::format("{}", static_cast<float>(value));
  return static_cast<float>(number_in(text).value_or(0)) == value ? Json::verbatim(text) : json_double(value);
}

Json json_numbers(const std::vector<double>& values, Json (*form)(double)) {
  std::vector<Json> items(values.size());
  std::ranges::transform(values, items.begin(), form);
  return items;
}

}  // namespace

Json json_attr(const Attr& value) {
  if (const auto* number = std::get_if<double>(&value)) return json_double(*number);
  if (const auto* numbers = std::get_if<std::vector<double>>(&value))
    return json_numbers(*numbers, json_double);
  return std::visit([](const auto& other) { return Json(other); }, value);
}

Json json_elements(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) return tensor.to_ints();
  return json_numbers(tensor.to_doubles(), tensor.dtype() == DType::float64 ? json_double : json_float);
}

}  // namespace vkfuse
