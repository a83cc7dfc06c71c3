#pragma once

#include "base/exceptions.hpp"
#include "inputs.hpp"
#include "runtime/binding.hpp"

// What every command that takes a model does first.

namespace vkfuse::app {

// "1x3x224x224"
Shape parse_shape(const std::string& text);

// The model as read, with --cut-at, --shape and --keep-fp32 applied.
ModelFile open_model(const Arguments& arguments);

enum class Purpose {
  run,      // every input needs a value: the user's, its default, or, with no --input at all, a random one
  inspect,  // inputs that have a default stay open, and values are optional
};

struct Model {
  Graph graph;                               // with types
  std::vector<std::filesystem::path> files;  // all that the command reads
  Tensors inputs;
  bool random = false;  // the inputs were made up
  std::optional<PictureGeometry> picture;
};

// Reads the files, and binds the model to their values.
Model bind_files(const Arguments& arguments, ModelFile opened, const std::vector<NamedFile>& files,
                 Purpose purpose, Console& console);
// All of the above.
Model load_model(const Arguments& arguments, Purpose purpose, Console& console);

}  // namespace vkfuse::app
