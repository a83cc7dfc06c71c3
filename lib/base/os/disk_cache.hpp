#pragma once

#include <atomic>
#include <filesystem>
#include <optional>
#include <string>

namespace vkfuse {

// $XDG_CACHE_HOME/vkfuse, or ~/.cache/vkfuse; empty if there is no home.
std::filesystem::path default_cache_dir();

// Bytes by key, one file an entry. It never fails: an entry that is missing, damaged or half written is a
// miss, and one that cannot be written is dropped. Threads and processes may share a folder.
class DiskCache {
 public:
  // With an empty path it keeps nothing.
  explicit DiskCache(std::filesystem::path folder = {}, uint64_t most_bytes = UINT64_MAX)
      : folder_(std::move(folder)), most_bytes_(most_bytes) {}

  bool enabled() const { return !folder_.empty(); }
  std::optional<std::string> find(const std::string& key) const;
  void store(const std::string& key, std::string_view value) const;
  // If anything was stored since the last call, removes the least recently used entries until the rest are
  // within the bound. It touches no other file.
  void trim() const;

 private:
  std::filesystem::path path_of(const std::string& key) const;

  std::filesystem::path folder_;
  uint64_t most_bytes_;
  mutable std::atomic<bool> grown_ = false;
};

}  // namespace vkfuse
