#include "batch.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "formats/image.hpp"

namespace vkfuse::app {
namespace {

namespace fs = std::filesystem;

bool is_input_file(const fs::path& path) {
  const std::string extension = to_lower(path.extension().string());
  return extension == ".npy" || extension == ".bin" || is_image_file(path);
}

std::vector<fs::path> list_inputs(const fs::path& folder, Console& console) {
  std::vector<fs::path> files;
  Names skipped;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.')) continue;
    if (!entry.is_directory(ignored) && !entry.is_other(ignored) && is_input_file(entry.path())) {
      files.push_back(entry.path());
    } else {
      skipped.push_back(name);
    }
  }
  if (files.empty()) fail(ErrorKind::usage, "{}: holds no image, .npy or .bin file", folder.string());
  std::sort(files.begin(), files.end());
  std::sort(skipped.begin(), skipped.end());
  if (!skipped.empty()) {
    console.warn(fmt::format("{}: skipping what is not an image, .npy or .bin file: {}", folder.string(),
                             abridge(skipped, 5)));
  }
  return files;
}

}  // namespace

std::optional<Batch> Batch::find(const std::vector<NamedFile>& inputs, Console& console) {
  std::optional<Batch> batch;
  std::error_code ignored;
  for (const NamedFile& file : inputs) {
    if (!fs::is_directory(file.path, ignored)) continue;
    if (batch)
      fail(ErrorKind::usage, "inputs '{}' and '{}' are both folders; only one may be", batch->input_,
           file.name);
    batch = Batch();
    batch->input_ = file.name;
    batch->files_ = list_inputs(file.path, console);
  }
  return batch;
}

Tensor Batch::first_value(const Arguments& arguments, const Graph& graph) {
  std::optional<Error> first_error;
  for (first_ = 0; first_ < files_.size(); ++first_) {
    try {
      return read_input(arguments, graph, {input_, files_[first_]}).tensor;
    } catch (const Error& error) {
      if (!first_error) first_error = error;  // `for_each` reports it, if any file is good
    }
  }
  throw first_error->within("no file in the folder can be used");
}

Json Batch::for_each(const Arguments& arguments, const Graph& graph, Console& console,
                     const Handler& handle) {
  Names names;
  for (const fs::path& file : files_) names.push_back(file.stem());
  const Names subfolders = safe_file_stems(names);
  std::vector<Json> results;
  for (size_t i = 0; i < files_.size(); ++i) {
    const std::string path = files_[i];
    console.progress(i, files_.size(), files_[i].filename());
    LoadedTensor value;
    try {
      value = read_input(arguments, graph, {input_, path});
    } catch (const Error& error) {
      ++failures_;
      console.error(error.what());
      results.push_back(Json::object({{"input", path}, {"error", to_json(error)}}));
      continue;
    }
    // What is done to one file is done to most, so only --verbose repeats it.
    if (i == first_ || arguments.verbosity == Verbosity::verbose) log_conversions(path, value, console);
    results.push_back(
        Json::object({{"input", path}, {"outputs", handle(path, value.tensor, subfolders[i])}}));
  }
  console.progress(files_.size(), files_.size(), "");
  return results;
}

}  // namespace vkfuse::app
