#pragma once

#include "model.hpp"

namespace vkfuse::app {

// A folder of files for one input of a model.
class Batch {
 public:
  // Empty if no file of `inputs` is a folder. Throws if several are, or if it holds no input.
  static std::optional<Batch> find(const std::vector<NamedFile>& inputs, Console& console);

  const std::string& input() const { return input_; }
  const std::vector<std::filesystem::path>& files() const { return files_; }

  // The first file that can be read, which binds the open dimensions for all of them.
  Tensor first_value(const Arguments& arguments, const Graph& graph);

  // Handles the value of one file, whose outputs belong in `subfolder`, and returns their report.
  using Handler =
      std::function<Json(const std::string& path, const Tensor& value, const std::string& subfolder)>;
  // Reports a bad file and goes on. Returns the report's "results".
  Json for_each(const Arguments& arguments, const Graph& graph, Console& console, const Handler& handle);
  size_t failures() const { return failures_; }

 private:
  std::string input_;
  std::vector<std::filesystem::path> files_;
  size_t first_ = 0;  // that can be read
  size_t failures_ = 0;
};

}  // namespace vkfuse::app
