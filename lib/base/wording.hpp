#pragma once

#include <string>
#include <string_view>
#include <vector>

// Advice in the words of the front that the user came through. Each front links one file of lib/wording.

namespace vkfuse {

// The name under which an option is set by key: keep-fp32, or keep_fp32.
std::string option_key(std::string_view option);
// An option with its values, if any: --precision fp16, or precision="fp16".
std::string spelled(std::string_view option, const std::vector<std::string>& values = {});
// Where an input's value goes. It follows "with".
std::string way_to_give(const std::string& input);

}  // namespace vkfuse
