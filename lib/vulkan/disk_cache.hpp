#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace vkfuse::vulkan {

// Bytes by key, one file an entry. It never fails: an entry that is missing, damaged or half written is a
// miss, and one that cannot be written is dropped. Threads and processes may share a folder.
class DiskCache {
 public:
  // With an empty path it keeps nothing.
  explicit DiskCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  bool enabled() const { return !folder_.empty(); }
  std::optional<std::string> find(const std::string& key) const;
  void store(const std::string& key, std::string_view value) const;

 private:
  std::filesystem::path path_of(const std::string& key) const;

  std::filesystem::path folder_;
};

// Its place in vkfuse's cache folder. An empty path keeps nothing.
inline DiskCache shader_cache_in(const std::filesystem::path& cache_dir) {
  return DiskCache(cache_dir.empty() ? cache_dir : cache_dir / "shaders");
}

}  // namespace vkfuse::vulkan
