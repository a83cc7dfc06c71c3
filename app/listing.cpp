#include "listing.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "formats/reading.hpp"
#include "pictures/input.hpp"

namespace vkfuse::app {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kAnyFolders = "**";

bool has_wildcard(const std::string& word) { return word.find_first_of("*?[") != std::string::npos; }

bool is_input_file(const fs::path& path) {
  const std::string extension = extension_of(path);
  return extension == ".npy" || extension == ".npz" || is_raw_extension(extension) || is_picture_file(path);
}

// Walks a folder along a pattern, which has one part for each level.
class Search {
 public:
  explicit Search(std::string output_dir) : output_dir_(std::move(output_dir)) {}

  void visit(const fs::path& folder, const std::string& prefix, std::span<const std::string> pattern) {
    const bool any_depth = pattern[0] == kAnyFolders;
    if (any_depth) visit(folder, prefix, pattern.subspan(1));
    std::error_code failure;
    for (fs::directory_iterator at(folder / ".", failure); at != fs::directory_iterator();
         at.increment(failure)) {
      const std::string name = at->path().filename();
      if (fnmatch(pattern[0].c_str(), name.c_str(), FNM_PERIOD) != 0) continue;
      std::error_code ignored;
      const fs::path path = folder / name;
      if (at->is_directory(ignored)) {
        if (holds_results(path)) continue;
        // A link could lead back up.
        if (pattern.size() > 1 && !(any_depth && at->is_symlink(ignored))) {
          visit(path, prefix + name + '/', pattern.subspan(any_depth ? 0 : 1));
          entered_.insert(prefix + name);
        } else {
          subfolders_.insert(prefix + name);
        }
      } else if (pattern.size() == 1 && !at->is_other(ignored) && is_input_file(path)) {
        files_.push_back({path, prefix + name});
      } else if (pattern.size() == 1) {
        others_.push_back(prefix + name);
      }
    }
    if (failure && prefix.empty()) invalid("{}: {}", folder.string(), failure.message());
    // It then fails as a bad file, rather than go unnoticed.
    if (failure && !any_depth) files_.push_back({folder, prefix.substr(0, prefix.size() - 1)});
  }

  std::vector<ListedFile> finish(const std::string& word, Console& console) {
    std::ranges::sort(files_, naturally_before, &ListedFile::name);
    const auto same = [](const ListedFile& a, const ListedFile& b) { return a.name == b.name; };
    files_.erase(std::unique(files_.begin(), files_.end(), same), files_.end());
    std::ranges::sort(others_, naturally_before);
    if (!others_.empty())
      console.warn(fmt::format("{}: skipping what is no picture or tensor: {}", word, abridge(others_, 5)));
    Names skipped;
    std::ranges::set_difference(subfolders_, entered_, std::back_inserter(skipped));
    if (!skipped.empty())
      console.warn(fmt::format("{}: skipping the folders {}; --recursive enters those that are not links",
                               word, abridge(skipped, 5)));
    return std::move(files_);
  }

 private:
  bool holds_results(const fs::path& folder) const {
    std::error_code ignored;
    return fs::equivalent(folder, output_dir_, ignored) || fs::exists(folder / kRecordOfResults, ignored);
  }

  std::string output_dir_;
  std::vector<ListedFile> files_;
  Names others_;
  std::set<std::string> subfolders_;
  std::set<std::string> entered_;
};

std::vector<ListedFile> search(const std::string& word, bool recursive, const std::string& output_dir,
                               Console& console) {
  fs::path start;
  Names pattern;
  std::error_code ignored;
  for (const fs::path& part : fs::path(word)) {
    if (pattern.empty() && (!has_wildcard(part) || fs::is_directory(start / part, ignored)))
      start /= part;
    else
      pattern.push_back(part.empty() ? "*" : part);
  }
  if (pattern.empty() || pattern.back() == kAnyFolders) pattern.emplace_back("*");
  if (recursive && !is_among(kAnyFolders, pattern)) pattern.emplace(pattern.end() - 1, kAnyFolders);
  Search found(output_dir);
  found.visit(start, "", pattern);
  return found.finish(word, console);
}

// As typed, or without the spaces and quotes that copying a path adds, or beside the list.
std::string listed_path(std::string line, const fs::path& list) {
  std::error_code ignored;
  if (fs::exists(line, ignored)) return line;
  line.erase(line.find_last_not_of(" \t\"") + 1);
  line.erase(0, line.find_first_not_of(" \t\""));
  const fs::path beside = list.parent_path() / line;
  return !line.empty() && !fs::exists(line, ignored) && fs::exists(beside, ignored) ? beside.string() : line;
}

std::vector<ListedFile> read_list(const fs::path& list) {
  std::vector<ListedFile> files;
  std::string shared;  // the folder, with its last slash
  for (const std::string& line : split_lines(read_text(list))) {
    const std::string path = listed_path(line, list);
    if (path.empty()) continue;
    const std::string whole = fs::absolute(path).lexically_normal();
    if (files.empty()) shared = whole;
    shared.erase(std::ranges::mismatch(shared, whole).in1, shared.end());
    shared.erase(shared.rfind('/') + 1);
    files.push_back({path, whole});
  }
  for (ListedFile& file : files) file.name.erase(0, shared.size());
  return files;
}

}  // namespace

bool names_many_files(const std::string& word) {
  std::error_code ignored;
  return fs::exists(word, ignored) ? fs::is_directory(word, ignored)
                                   : word.starts_with('@') || has_wildcard(word);
}

std::vector<ListedFile> list_files(const std::string& word, bool recursive, const std::string& output_dir,
                                   Console& console) {
  std::error_code ignored;
  const bool is_list = word.starts_with('@') && !fs::exists(word, ignored);
  std::vector<ListedFile> files =
      is_list ? read_list(word.substr(1)) : search(word, recursive, output_dir, console);
  if (files.empty()) fail(ErrorKind::usage, "{}: there is no picture, .npy, .npz or .bin file in it", word);
  return files;
}

}  // namespace vkfuse::app
