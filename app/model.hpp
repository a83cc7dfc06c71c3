#pragma once

#include "base/exceptions.hpp"
#include "inputs.hpp"
#include "session/binding.hpp"
#include "session/session.hpp"

// What every command that takes a model does first.

namespace vkfuse::app {

// The model as read, with --cut-at, --shape and --keep-fp32 applied.
ModelFile open_model(const Arguments& arguments, Console& console);

enum class Purpose {
  run,      // every input needs a value: the user's, its default, or, with no --input at all, a random one
  inspect,  // values are optional, and what nothing binds stays open
};

struct Model {
  Graph graph;
  std::vector<std::filesystem::path> files;  // all that the command reads
  Tensors inputs;
  bool random = false;  // the inputs were made up
  std::optional<PictureGeometry> picture;
  std::optional<Graph> open;  // before its inputs were bound, if it has ranges or needs a script
  Tensors given;              // for that one
  bool is_typed = true;
};

Model read_inputs(const Arguments& arguments, ModelFile opened, const std::vector<NamedFile>& files,
                  Purpose purpose, Console& console);
// With no --input at all, gives the model random values for the inputs of `typed`.
void make_up_inputs(const Arguments& arguments, const Graph& typed, Model& model, Console& console);

// Compiles for the model's inputs, or makes some up and compiles for those.
void prepare_session(const Arguments& arguments, Session& session, Model& model, Console& console);

// All of the above, for the commands that work on a graph with types.
Model load_model(const Arguments& arguments, Purpose purpose, Console& console);

}  // namespace vkfuse::app
