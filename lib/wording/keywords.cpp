#include <algorithm>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/wording.hpp"

namespace vkfuse {

std::string option_key(std::string_view option) {
  std::string key(option);
  std::ranges::replace(key, '-', '_');
  return key;
}

std::string spelled(std::string_view option, const std::vector<std::string>& values) {
  const Json given = values.size() == 1 ? Json(values[0]) : Json(values);
  return option_key(option) + (values.empty() ? "=" : "=" + given.text());
}

std::string way_to_give(const std::string& input) {
  return fmt::format("run({{{}: array}})", Json(input).text());
}

}  // namespace vkfuse
