#pragma once

#include "answers.hpp"

namespace vkfuse::app {

// --stack: one .npy file an output, which gains a row for each outcome and is whole after each. A text file
// beside them names the input of each row.
class Stacks {
 public:
  Stacks(const std::filesystem::path& folder, const Names& outputs);

  // The arrays, then that text file.
  const std::vector<std::filesystem::path>& paths() const { return paths_; }
  int64_t rows() const { return rows_; }

  // Throws if the answers differ in shape from those before.
  void check(const std::vector<Answer>& answers) const;
  // Notes the row and the files in the outcome.
  void add(Outcome& outcome);

 private:
  std::vector<std::filesystem::path> paths_;
  std::vector<std::ofstream> files_;
  std::vector<TensorType> types_;  // of one outcome's answers
  int64_t rows_ = 0;
};

}  // namespace vkfuse::app
