#include "base/error.hpp"
#include "base/text.hpp"
#include "base/wording.hpp"

namespace vkfuse {

std::string option_key(std::string_view option) { return std::string(option); }

std::string spelled(std::string_view option, const std::vector<std::string>& values) {
  std::vector<std::string> flags;
  for (const std::string& value : values)
    flags.push_back(fmt::format("--{} {}", option, shell_quoted(value)));
  return values.empty() ? fmt::format("--{}", option) : join(flags, " ");
}

std::string way_to_give(const std::string& input) { return fmt::format("--input {}=FILE", input); }

}  // namespace vkfuse
