#pragma once

#include "console.hpp"
#include "graph/graph.hpp"

// The files of a folder, a pattern or a list.

namespace vkfuse::app {

// A folder that holds this file holds results, and so is passed over in a search for inputs.
constexpr const char* kRecordOfResults = ".vkfuse-results";

struct ListedFile {
  std::string path;
  std::string name;  // below the folder, the pattern's fixed start, or the folder that a list's files share
};

// Whether the word after --input stands for many files. A file that has such a name stands for itself.
bool names_many_files(const std::string& word);

// In natural order, or in that of a list. Hidden files and the subfolder `output_dir` are passed over. Throws
// if there is no file.
std::vector<ListedFile> list_files(const std::string& word, bool recursive, const std::string& output_dir,
                                   Console& console);

}  // namespace vkfuse::app
