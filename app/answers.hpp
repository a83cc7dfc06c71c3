#pragma once

#include "model.hpp"
#include "scores.hpp"

namespace vkfuse::app {

// Turns the outputs of a run into files, text and JSON.
class Answers {
 public:
  // Reads the labels, and throws if they or --top suit no output. `from_image` says that an input is one.
  Answers(const Arguments& arguments, const Graph& graph, bool from_image);

  // Throws if `deliver` with no subfolder could write over one of these.
  void protect(const std::vector<NamedFile>& inputs) const;

  // Warns of values that are not finite, writes the files of --output-dir into its `subfolder`, and prints
  // the outputs unless the report is in JSON. Returns the report's "outputs".
  Json deliver(const Tensors& outputs, const std::string& subfolder, Console& console) const;

 private:
  struct Files {
    std::optional<std::string> npy;
    std::optional<std::string> png;
    std::string png_kind;
  };

  bool ranks(const TensorType& type) const;
  Files write(const Tensor& tensor, const std::filesystem::path& stem) const;
  Json report(const std::string& name, const Tensor& tensor, const Files& files, Console& console) const;

  const Arguments* arguments_;
  Names outputs_;
  Names labels_;
  size_t top_ = 0;
  std::map<std::string, ScoreKind> kinds_;
  bool png_;
};

}  // namespace vkfuse::app
