#include "output_folder.hpp"

#include <algorithm>
#include <unordered_set>

namespace vkfuse::app {
namespace {

namespace fs = std::filesystem;

// Empty unless it is a regular file.
std::string stamp_of(const fs::path& file) {
  std::error_code ignored;
  if (!fs::is_regular_file(fs::symlink_status(file, ignored))) return {};
  return fmt::format("{} {}", fs::file_size(file, ignored),
                     fs::last_write_time(file, ignored).time_since_epoch().count());
}

// Each field ends in a zero, which no path holds.
std::string record_entry(const std::string& origin, const std::string& relative, const std::string& stamp) {
  return origin + '\0' + relative + '\0' + stamp + '\0';
}

bool stays_below(const fs::path& relative) {
  return relative.is_relative() && std::find(relative.begin(), relative.end(), "..") == relative.end();
}

}  // namespace

OutputFolder::OutputFolder(fs::path folder, const FileSet& set)
    : folder_(std::move(folder)), set_(&set), origin_(set.origin()) {}

void OutputFolder::remove_outdated(const SourceFiles& sources, Console& console) {
  if (std::exchange(cleared_, true)) return;
  std::ifstream old(folder_ / kRecordOfResults, std::ios::binary);
  if (!old) return;
  std::unordered_set<std::string_view> names;
  for (const FileSet::Item& item : set_->items()) names.insert(item.name);
  AtomicFile rest(folder_ / kRecordOfResults);
  size_t kept = 0;
  for (std::string origin, relative, stamp;
       std::getline(std::getline(std::getline(old, origin, '\0'), relative, '\0'), stamp, '\0');) {
    if (stamp.empty() || !stays_below(relative) || stamp != stamp_of(folder_ / relative)) continue;
    const bool outdated = origin == origin_ || names.contains(fs::path(relative).parent_path().string());
    if (outdated && !sources.contains(folder_ / relative)) {
      remove(relative);
    } else {
      rest.write(record_entry(origin, relative, stamp));
      ++kept;
    }
  }
  rest.commit();
  if (kept > 0)
    console.warn(fmt::format("{} also holds {} from other inputs, which stay", folder_.string(),
                             count_of(kept, "result")));
}

// With the folders that it leaves empty.
void OutputFolder::remove(const fs::path& relative) const {
  fs::remove(folder_ / relative);
  std::error_code ignored;
  for (fs::path at = relative.parent_path(); !at.empty() && !fs::is_symlink(folder_ / at, ignored);
       at = at.parent_path()) {
    if (!fs::remove(folder_ / at, ignored)) break;
  }
}

void OutputFolder::note_written(const fs::path& file) {
  if (!record_.is_open()) record_ = open_for_writing(folder_ / kRecordOfResults, std::ios::app);
  flush_or_fail(record_ << record_entry(origin_, file.lexically_relative(folder_), stamp_of(file)),
                folder_ / kRecordOfResults);
}

}  // namespace vkfuse::app
