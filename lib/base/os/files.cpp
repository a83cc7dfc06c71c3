#include "base/os/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <optional>
#include <random>
#include <system_error>

#include "base/error.hpp"
#include "base/os/pages.hpp"
#include "base/threads.hpp"

namespace vkfuse {
namespace {

std::string errno_text() { return std::generic_category().message(errno); }

// A pipe or a terminal may well be both read and written.
std::optional<std::pair<uint64_t, uint64_t>> identity_of(const std::filesystem::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return std::pair<uint64_t, uint64_t>(status.st_dev, status.st_ino);
}

FileBytes read_pipe(int descriptor, const std::filesystem::path& path) {
  auto bytes = std::make_shared<std::vector<std::byte>>();
  std::array<std::byte, 65536> chunk{};
  while (const ssize_t got = read(descriptor, chunk.data(), chunk.size())) {
    if (got < 0) invalid("{}: {}", path.string(), errno_text());
    bytes->insert(bytes->end(), chunk.begin(), chunk.begin() + got);
  }
  return {bytes, *bytes};
}

}  // namespace

FileBytes bytes_of(std::string content) {
  const auto owner = std::make_shared<const std::string>(std::move(content));
  return {owner, std::as_bytes(std::span(*owner))};
}

FileBytes read_file(const std::filesystem::path& path) {
  int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) invalid("{}: {}", path.string(), errno_text());
  const std::unique_ptr<int, void (*)(const int*)> closer(&descriptor, [](const int* d) { close(*d); });
  struct stat status {};
  if (fstat(descriptor, &status) != 0) invalid("{}: {}", path.string(), errno_text());
  if (S_ISFIFO(status.st_mode)) return read_pipe(descriptor, path);
  if (S_ISDIR(status.st_mode)) invalid("{}: is a folder, not a file", path.string());
  if (!S_ISREG(status.st_mode)) invalid("{}: is not a regular file", path.string());
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};
  const std::shared_ptr<std::byte> bytes = within(path.string(), [&] { return allocate_pages(size); });
  constexpr size_t kPieceBytes = 8 << 20;
  parallel_for((size + kPieceBytes - 1) / kPieceBytes, [&](size_t piece) {
    const size_t end = std::min(size, (piece + 1) * kPieceBytes);
    for (size_t at = piece * kPieceBytes; at < end;) {
      const ssize_t got = pread(descriptor, bytes.get() + at, end - at, static_cast<off_t>(at));
      if (got < 0 && errno != EINTR) invalid("{}: {}", path.string(), errno_text());
      if (got == 0) return;  // which the check below reports
      at += static_cast<size_t>(std::max<ssize_t>(got, 0));
    }
  });
  const auto state = [](const struct stat& s) {
    return std::tuple(s.st_size, s.st_mtim.tv_sec, s.st_mtim.tv_nsec);
  };
  if (struct stat after{}; fstat(descriptor, &after) != 0 || state(after) != state(status))
    invalid("{}: changed while it was being read", path.string());
  return {bytes, {bytes.get(), size}};
}

SourceFiles::SourceFiles(const std::vector<std::filesystem::path>& paths) {
  for (const std::filesystem::path& path : paths) add(path);
}

void SourceFiles::add(const std::filesystem::path& path) {
  if (const auto identity = identity_of(path)) names_.emplace(*identity, path);
}

bool SourceFiles::contains(const std::filesystem::path& path) const {
  const auto identity = identity_of(path);
  return identity && names_.contains(*identity);
}

void SourceFiles::protect(const std::filesystem::path& path, std::string_view advice) const {
  if (!contains(path)) return;
  fail(ErrorKind::usage, "writing {} would overwrite {}, which this command reads; {}", path.string(),
       names_.at(*identity_of(path)), advice);
}

void copy_permissions(const std::filesystem::path& from, const std::filesystem::path& to) {
  if (struct stat status{}; stat(from.c_str(), &status) == 0) chmod(to.c_str(), status.st_mode & 0777U);
}

std::filesystem::path link_target(const std::filesystem::path& path) {
  std::error_code failure;
  if (!std::filesystem::is_symlink(path, failure)) return path;
  const std::filesystem::path target = std::filesystem::canonical(path, failure);
  return failure ? path.parent_path() / std::filesystem::read_symlink(path, failure) : target;
}

AtomicFile::AtomicFile(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code ignored;  // `open` reports whatever matters
  if (std::filesystem::is_directory(path_, ignored)) {
    fail(ErrorKind::usage, "cannot write {}: it is a folder", path_.string());
  }
  if (std::filesystem::is_other(path_, ignored)) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    path_ = link_target(path_);
    std::filesystem::create_directories(path_.parent_path(), ignored);
    temporary_ = path_.parent_path() / fmt::format(".vkfuse-{}-{:08x}.tmp", getpid(), std::random_device()());
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor_ >= 0) copy_permissions(path_, temporary_);
  }
  if (descriptor_ < 0) fail_with_errno();
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_with_errno();
    if (written > 0) bytes = bytes.subspan(static_cast<size_t>(written));
  }
}

void AtomicFile::commit() {
  if (close(std::exchange(descriptor_, -1)) != 0) fail_with_errno();
  if (!temporary_.empty() && rename(temporary_.c_str(), path_.c_str()) != 0) fail_with_errno();
  temporary_.clear();
}

void AtomicFile::fail_with_errno() const {
  fail(ErrorKind::usage, "cannot write {}: {}", path_.string(), errno_text());
}

std::ofstream open_for_writing(const std::filesystem::path& path, std::ios::openmode mode) {
  std::error_code ignored;  // opening reports whatever matters
  std::filesystem::create_directories(path.parent_path(), ignored);
  std::ofstream file(path, mode | std::ios::binary);
  flush_or_fail(file, path);
  return file;
}

void flush_or_fail(std::ostream& file, const std::filesystem::path& path) {
  if (!file.flush()) fail(ErrorKind::usage, "cannot write {}: {}", path.string(), errno_text());
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  AtomicFile file(path);
  file.write(content);
  file.commit();
}

}  // namespace vkfuse
