#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace vkfuse {

std::string join(const std::vector<std::string>& parts, std::string_view separator);

// FNV-1a: the same on every machine, so it may name things on disk.
uint64_t stable_hash(std::string_view bytes);

}  // namespace vkfuse
