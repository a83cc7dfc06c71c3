#include "vulkan/disk_cache.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace vkfuse::vulkan {
namespace {

// The first line of an entry ties its value to its key.
std::string header_for(const std::string& key, std::string_view value) {
  return fmt::format("vkfuse 1 {} {:016x} {} {:016x}\n", key.size(), stable_hash(key), value.size(),
                     stable_hash(value));
}

}  // namespace

std::filesystem::path DiskCache::path_of(const std::string& key) const {
  return folder_ / fmt::format("{:016x}", stable_hash(key));
}

std::optional<std::string> DiskCache::find(const std::string& key) const {
  std::error_code ignored;
  if (!enabled() || !std::filesystem::is_regular_file(path_of(key), ignored)) return std::nullopt;
  try {
    const FileBytes file = read_file(path_of(key));
    const size_t header_size = file.text().find('\n') + 1;
    std::string value(file.text().substr(header_size));
    if (file.text().substr(0, header_size) != header_for(key, value)) return std::nullopt;
    return value;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void DiskCache::store(const std::string& key, std::string_view value) const {
  if (!enabled()) return;
  try {
    write_file(path_of(key), header_for(key, value).append(value));
  } catch (const Error&) {
    return;  // a full or read-only cache costs time, and nothing else
  }
}

}  // namespace vkfuse::vulkan
