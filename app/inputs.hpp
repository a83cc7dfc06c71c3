#pragma once

#include <future>

#include "arguments.hpp"
#include "formats/model_file.hpp"
#include "pictures/input.hpp"

// From --input and --expect to tensors.

namespace vkfuse::app {

struct NamedFile {
  std::string name;
  std::filesystem::path path;
  bool named = false;  // by the user, and not by its place among the flags
};

// Reads flags of the form [NAME=]FILE. Files without a name take those that are still free, in order.
std::vector<NamedFile> name_files(const Names& flags, const Names& names, std::string_view role);
// The files of --input, less those of inputs that --cut-at dropped.
std::vector<NamedFile> input_files(const Arguments& arguments, const ModelFile& opened, Console& console);

// The values of some files, and what there is to say of them.
struct Loaded {
  Tensors values;
  std::optional<PictureGeometry> picture;  // of the first
  Names notes;
  Names warnings;
};
void log_loading(const Loaded& loaded, Console& console);

// Reads files as the values of a graph's inputs. Threads may share it.
class InputReader {
 public:
  InputReader(const Arguments& arguments, const Graph& graph);

  // Adds to what is known. An unnamed .npz file serves every input that it holds and that has no other file.
  Loaded read(std::vector<NamedFile> files, Loaded known = {}) const;
  // Throws if there are picture flags, but no picture.
  void require_picture(bool has_picture) const;

 private:
  void read_archive(const NamedFile& file, Loaded& into) const;
  Input bound_by(const Tensors& values, const std::string& name) const;

  Graph graph_;  // its inputs and metadata
  bool has_picture_flags_;
  std::shared_future<Preprocess> preprocess_;  // which only a picture needs, and which may be at fault
};

}  // namespace vkfuse::app
