#pragma once

#include "inputs.hpp"
#include "listing.hpp"

namespace vkfuse::app {

// The runs that inputs with many files ask for: one for each name.
class FileSet {
 public:
  struct Item {
    std::string name;
    Names paths;  // one an input, and empty where an input has no file of that name
    // The first, by which the user knows the item.
    const std::string& path() const;
  };

  // Takes the inputs that have many files out of `files`. Empty if there is none, but for --stack one file
  // will do.
  static std::optional<FileSet> take(std::vector<NamedFile>& files, const Arguments& arguments,
                                     Console& console);

  const std::vector<NamedFile>& inputs() const { return inputs_; }  // with their folders, patterns or lists
  const std::vector<Item>& items() const { return items_; }
  // Throws if one is missing.
  std::vector<NamedFile> files_of(const Item& item) const;

  // The same text whenever the same folders, patterns or lists are given.
  std::string origin() const;
  bool has_pictures() const;
  void add_to(SourceFiles& sources) const;

 private:
  void pair_up(size_t input, std::vector<ListedFile> files);

  std::vector<NamedFile> inputs_;
  std::vector<Item> items_;
};

}  // namespace vkfuse::app
