#pragma once

#include "arguments.hpp"
#include "base/exceptions.hpp"
#include "formats/model_file.hpp"
#include "formats/tensor_file.hpp"
#include "runtime/binding.hpp"

// What every command that takes a model does first.

namespace vkfuse::app {

// "1x3x224x224"
Shape parse_shape(const std::string& text);

struct NamedFile {
  std::string name;
  std::filesystem::path path;
};

// Reads flags of the form [NAME=]FILE. Files without a name take those that are still free, in order.
std::vector<NamedFile> name_files(const Names& flags, const Names& names, std::string_view role);

// The model as read, with --cut-at, --shape and --keep-fp32 applied.
ModelFile open_model(const Arguments& arguments);
// The files of --input, less those of inputs that --cut-at dropped.
std::vector<NamedFile> input_files(const Arguments& arguments, const ModelFile& opened, Console& console);
// Reads an image or a tensor file.
LoadedTensor read_input(const Arguments& arguments, const Graph& graph, const NamedFile& file);
void log_conversions(const std::filesystem::path& path, const LoadedTensor& loaded, Console& console);
// Both, for each file.
Tensors read_inputs(const Arguments& arguments, const Graph& graph, const std::vector<NamedFile>& files,
                    Console& console);

enum class Purpose {
  run,      // every input needs a value: the user's, its default, or, with no --input at all, a random one
  inspect,  // inputs that have a default stay open, and values are optional
};

struct Model {
  Graph graph;                               // with types
  std::vector<std::filesystem::path> files;  // all that the command reads
  Tensors inputs;
  bool random = false;  // the inputs were made up
};

Model bind_model(const Arguments& arguments, ModelFile opened, Tensors values, Purpose purpose,
                 Console& console);
// All of the above.
Model load_model(const Arguments& arguments, Purpose purpose, Console& console);

}  // namespace vkfuse::app
