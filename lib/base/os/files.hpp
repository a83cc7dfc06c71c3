#pragma once

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace vkfuse {

// A copy of a file's bytes, which stays valid while any copy of `owner` lives. A mapping would change with
// the file, and kill the process if that were cut short.
struct FileBytes {
  std::shared_ptr<const void> owner;
  std::span<const std::byte> bytes;

  std::string_view text() const { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }
};

FileBytes bytes_of(std::string content);

// Errors name the path. A pipe is read to its end.
FileBytes read_file(const std::filesystem::path& path);

// Files that a command reads, under whatever names.
class SourceFiles {
 public:
  SourceFiles(const std::vector<std::filesystem::path>& paths = {});  // NOLINT(google-explicit-constructor)

  void add(const std::filesystem::path& path);
  bool contains(const std::filesystem::path& path) const;
  // Throws if `path` is one of them. `advice` ends the message.
  void protect(const std::filesystem::path& path, std::string_view advice = "choose another name") const;

 private:
  std::map<std::pair<uint64_t, uint64_t>, std::string> names_;  // by device and inode
};

// Does nothing if `from` is missing.
void copy_permissions(const std::filesystem::path& from, const std::filesystem::path& to);

// What a symbolic link leads to, even if that is yet to be made. Any other path stays as it is.
std::filesystem::path link_target(const std::filesystem::path& path);

// Writes to a temporary file beside `path`, which `commit` renames into place. Without a commit nothing
// remains, and a reader never sees half a file. Missing folders are made, and a file that is replaced hands
// down its permissions.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  void commit();

 private:
  [[noreturn]] void fail_with_errno() const;

  std::filesystem::path path_;
  std::string temporary_;  // empty once committed, and for a device or a pipe, which is written directly
  int descriptor_ = -1;
};

void write_file(const std::filesystem::path& path, std::string_view content);

// For a file that grows as the work goes on, and so is written in place. Missing folders are made.
std::ofstream open_for_writing(const std::filesystem::path& path, std::ios::openmode mode = std::ios::trunc);
void flush_or_fail(std::ostream& file, const std::filesystem::path& path);

}  // namespace vkfuse
