#pragma once

#include <filesystem>
#include <functional>
#include <random>
#include <string>

#include "base/error.hpp"
#include "base/files.hpp"
#include "support/catch.hpp"

namespace vkfuse {

// A folder that is removed with all that it holds.
class Scratch {
 public:
  Scratch() { std::filesystem::create_directories(folder_); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  std::filesystem::path operator/(const std::string& name) const { return folder_ / name; }

  std::filesystem::path write(const std::string& name, std::string_view content) const {
    write_file(folder_ / name, content);
    return folder_ / name;
  }

  auto file_count() const { return std::distance(std::filesystem::directory_iterator(folder_), {}); }

 private:
  std::filesystem::path folder_ =
      std::filesystem::temp_directory_path() / fmt::format("vkfuse tést {}", std::random_device()());
};

inline std::string content_of(const std::filesystem::path& path) {
  return std::string(map_file(path).text());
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
