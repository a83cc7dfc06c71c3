#include "compiler/faults_file.hpp"

#include "base/error.hpp"
#include "base/os/disk_cache.hpp"
#include "base/os/files.hpp"
#include "base/text.hpp"
#include "base/wording.hpp"
#include "formats/reading.hpp"

namespace vkfuse {
namespace {

std::filesystem::path faults_path(const Options& options, const DeviceInfo& device) {
  const std::filesystem::path folder =
      options.has("cache-dir") ? std::filesystem::path(options.text("cache-dir")) : default_cache_dir();
  return folder.empty() ? folder : folder / "faults" / (device.id + ".txt");
}

}  // namespace

std::set<std::string> read_faults(const Options& options, const DeviceInfo& device) {
  const std::filesystem::path path = faults_path(options, device);
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) return {};
  const Names lines = split_lines(read_text(path));
  return {lines.begin(), lines.end()};
}

void write_faults(const Options& options, const DeviceInfo& device, const std::set<std::string>& families) {
  const std::filesystem::path path = faults_path(options, device);
  if (std::error_code ignored; families.empty()) {
    std::filesystem::remove(path, ignored);
    return;
  }
  if (path.empty())
    fail(ErrorKind::usage, "there is no home folder in which to note the failure; name one with {}",
         spelled("cache-dir"));
  write_file(path, join({families.begin(), families.end()}, "\n") + '\n');
}

}  // namespace vkfuse
