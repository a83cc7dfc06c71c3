#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "base/error.hpp"
#include "base/os/files.hpp"
#include "support/catch.hpp"
#include "support/scratch_folder.hpp"

namespace vkfuse {

// A scratch folder whose path has a space and an accent.
class Scratch {
 public:
  std::filesystem::path operator/(const std::string& name) const { return folder_ / name; }

  std::filesystem::path write(const std::string& name, std::string_view content) const {
    write_file(folder_ / name, content);
    return folder_ / name;
  }

  auto file_count() const { return std::distance(std::filesystem::directory_iterator(folder_), {}); }

 private:
  ScratchFolder root_;
  std::filesystem::path folder_ = root_.path() / "mes modèles";
};

inline std::string content_of(const std::filesystem::path& path) {
  return std::string(read_file(path).text());
}

inline void check_contains(const std::string& text, std::string_view part) {
  INFO(text << "\nshould contain: " << part);
  CHECK(text.find(part) != std::string::npos);
}

inline void check_refused(const std::function<void()>& work, std::string_view cause) {
  std::string message = "(no error)";
  try {
    work();
  } catch (const Error& error) {
    message = error.what();
  }
  check_contains(message, cause);
}

inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  const size_t at = text.find(from);
  REQUIRE(at != std::string::npos);
  return text.replace(at, from.size(), to);
}

}  // namespace vkfuse
