#include "base/os/disk_cache.hpp"

#include <algorithm>
#include <vector>

#include "base/error.hpp"
#include "base/os/files.hpp"
#include "base/text.hpp"

namespace vkfuse {
namespace {

// The first line of an entry ties its value to its key.
std::string header_for(const std::string& key, std::string_view value) {
  return fmt::format("vkfuse 1 {} {:016x} {} {:016x}\n", key.size(), stable_hash(key), value.size(),
                     stable_hash(value));
}

}  // namespace

std::filesystem::path default_cache_dir() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::filesystem::path(value ? value : "");
  };
  if (const auto cache = variable("XDG_CACHE_HOME"); cache.is_absolute()) return cache / "vkfuse";
  const std::filesystem::path home = variable("HOME");
  return home.empty() ? home : home / ".cache" / "vkfuse";
}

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
    std::filesystem::last_write_time(path_of(key), std::filesystem::file_time_type::clock::now(), ignored);
    return value;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void DiskCache::store(const std::string& key, std::string_view value) const {
  if (!enabled()) return;
  try {
    write_file(path_of(key), header_for(key, value).append(value));
    grown_ = true;
  } catch (const Error&) {
    return;  // a full or read-only cache costs time, and nothing else
  }
}

void DiskCache::trim() const {
  if (!grown_.exchange(false)) return;
  std::vector<std::tuple<std::filesystem::file_time_type, uint64_t, std::filesystem::path>> entries;
  std::error_code failure;
  for (std::filesystem::directory_iterator at(folder_, failure), end; at != end; at.increment(failure)) {
    const std::string name = at->path().filename();
    if (name.size() != 16 || name.find_first_not_of("0123456789abcdef") != std::string::npos) continue;
    std::error_code gone;
    const uint64_t bytes = at->file_size(gone);
    if (!gone) entries.emplace_back(at->last_write_time(gone), bytes, at->path());
  }
  std::sort(entries.rbegin(), entries.rend());
  uint64_t total = 0;
  for (const auto& [used, bytes, path] : entries) {
    if ((total += bytes) > most_bytes_) std::filesystem::remove(path, failure);
  }
}

}  // namespace vkfuse
