#include "file_set.hpp"

#include <algorithm>

namespace vkfuse::app {
namespace {

std::string without_extension(const std::string& name) {
  return std::filesystem::path(name).replace_extension();
}

}  // namespace

const std::string& FileSet::Item::path() const {
  return *std::ranges::find_if(paths, [](const std::string& path) { return !path.empty(); });
}

std::optional<FileSet> FileSet::take(std::vector<NamedFile>& files, const Arguments& arguments,
                                     Console& console) {
  FileSet set;
  const auto many = std::stable_partition(files.begin(), files.end(),
                                          [](const NamedFile& file) { return !names_many_files(file.path); });
  set.inputs_.assign(many, files.end());
  files.erase(many, files.end());
  if (set.inputs_.empty() && arguments.stack && !files.empty()) {
    set.items_ = {{files[0].path.filename(), {files[0].path}}};
    set.inputs_ = {files[0]};
    files.erase(files.begin());
    return set;
  }
  if (set.inputs_.empty()) return std::nullopt;
  for (size_t i = 0; i < set.inputs_.size(); ++i)
    set.pair_up(i, list_files(set.inputs_[i].path, arguments.recursive, arguments.output_dir, console));
  return set;
}

// Files pair by their whole names, or else by names that differ only in the extension, as do a photo's and
// its mask's, where that leaves no choice.
void FileSet::pair_up(size_t input, std::vector<ListedFile> files) {
  for (const bool whole : {true, false}) {
    if (input == 0) break;
    const auto key = [&](const std::string& name) { return whole ? name : without_extension(name); };
    std::map<std::string, std::pair<std::vector<Item*>, std::vector<ListedFile*>>> alike;
    for (Item& item : items_) {
      if (item.paths[input].empty()) alike[key(item.name)].first.push_back(&item);
    }
    for (ListedFile& file : files) alike[key(file.name)].second.push_back(&file);
    for (const auto& [name, found] : alike) {
      if (found.first.size() == 1 && found.second.size() == 1)
        found.first[0]->paths[input].swap(found.second[0]->path);
    }
    std::erase_if(files, [](const ListedFile& file) { return file.path.empty(); });
  }
  items_.reserve(items_.size() + files.size());
  for (ListedFile& file : files)
    items_.emplace_back(Item{std::move(file.name), Names(inputs_.size())}).paths[input] =
        std::move(file.path);
}

std::vector<NamedFile> FileSet::files_of(const Item& item) const {
  std::vector<NamedFile> files = inputs_;
  for (size_t i = 0; i < files.size(); ++i) {
    if (item.paths[i].empty())
      invalid("{}: input '{}' has no one file of that name in {}", item.path(), files[i].name,
              files[i].path.string());
    files[i].path = item.paths[i];
  }
  return files;
}

std::string FileSet::origin() const {
  const std::string word = inputs_[0].path;
  std::error_code ignored;
  return std::filesystem::weakly_canonical(
             std::filesystem::absolute(word.starts_with('@') ? word.substr(1) : word), ignored) /
         "";
}

bool FileSet::has_pictures() const {
  return std::ranges::any_of(
      items_, [](const Item& item) { return std::ranges::any_of(item.paths, is_picture_file); });
}

void FileSet::add_to(SourceFiles& sources) const {
  for (const NamedFile& input : inputs_)
    sources.add(input.path.string().substr(input.path.string().starts_with('@') ? 1 : 0));
  for (const Item& item : items_) {
    for (const std::string& path : item.paths) sources.add(path);
  }
}

}  // namespace vkfuse::app
