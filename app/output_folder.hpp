#pragma once

#include "file_set.hpp"

namespace vkfuse::app {

// The --output-dir of many files. A hidden record there lists what vkfuse wrote, from which inputs, and with
// what size and time. A later run thereby removes results that it outdates, and nothing else.
class OutputFolder {
 public:
  OutputFolder(std::filesystem::path folder, const FileSet& set);

  // Removes the results of earlier runs on the same folder, pattern or list, or on files of the same names.
  // Sources stay, and so do files that have changed since. It does this only once.
  void remove_outdated(const SourceFiles& sources, Console& console);
  void note_written(const std::filesystem::path& file);

 private:
  void remove(const std::filesystem::path& relative) const;

  std::filesystem::path folder_;
  const FileSet* set_;
  std::string origin_;
  bool cleared_ = false;
  std::ofstream record_;
};

}  // namespace vkfuse::app
