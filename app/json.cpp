#include "json.hpp"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace vkfuse::app {

Json::Json(double value) {
  if (std::isfinite(value)) {
    text_ = nlohmann::json(value).dump();
  } else {
    text_ = std::isnan(value) ? "\"nan\"" : fmt::format("\"{}\"", value);
  }
}

// In ASCII, so that no name from a model can steer the terminal that shows it.
Json::Json(std::string_view value)
    : text_(nlohmann::json(value).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace)) {}

Json Json::object(const Fields& fields) {
  Json json;
  json.text_ = "{";
  for (const auto& [key, value] : fields) {
    json.text_ += fmt::format("{}{}: {}", json.text_.size() > 1 ? ", " : "", Json(key).text_, value.text_);
  }
  json.text_ += '}';
  return json;
}

}  // namespace vkfuse::app
