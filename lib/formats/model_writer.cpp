#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <random>

#include "formats/json/graph_writer.hpp"
#include "formats/model_file.hpp"
#include "formats/reading.hpp"
#include "formats/safetensors.hpp"

namespace vkfuse {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRenameAdvice = "choose another name with -o";

// Makes writers of one folder take turns, where its file system can lock.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& folder)
      : descriptor_(open((folder / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    if (descriptor_ >= 0) flock(descriptor_, LOCK_EX);
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() {
    if (descriptor_ >= 0) close(descriptor_);
  }

 private:
  int descriptor_;
};

bool written_by_vkfuse(const fs::path& weights) {
  try {
    return parse_safetensors(read_file(weights)).written_by_vkfuse;
  } catch (const Error&) {
    return false;
  }
}

bool reads(const fs::path& graph, const fs::path& weights) {
  try {
    std::error_code ignored;
    return fs::is_regular_file(graph, ignored) &&
           fs::equivalent(read_model(graph).files.back(), weights, ignored);
  } catch (const Error&) {
    return false;
  }
}

fs::path weights_path_for(fs::path graph) {
  return extension_of(graph) == ".json" ? graph.replace_extension(".safetensors") : graph += ".safetensors";
}

// The user named only the graph, so a file that happens to have its weights' name may be precious.
void check_weights_replaceable(const fs::path& weights, const fs::path& graph) {
  std::error_code ignored;
  if (!fs::exists(weights, ignored)) return;
  const auto refuse = [&](const std::string& why) {
    fail(ErrorKind::usage, "the weights would overwrite {}, which {}; {}", weights.string(), why,
         kRenameAdvice);
  };
  if (!fs::is_regular_file(weights, ignored) || (!written_by_vkfuse(weights) && !reads(graph, weights)))
    refuse("vkfuse did not write");
  for (const char* extension : {"", ".json", ".JSON"}) {
    const fs::path other = fs::path(weights).replace_extension(extension);
    if (!fs::equivalent(other, graph, ignored) && reads(other, weights)) refuse(other.string() + " needs");
  }
}

// Gives the content of `source` the name `target` too, at once.
void link_into_place(const fs::path& source, const fs::path& target) {
  const fs::path link = source.string() + ".link";
  std::error_code failure;
  fs::create_hard_link(source, link, failure);
  if (failure) fs::copy_file(source, link, failure);
  if (!failure) fs::rename(link, target, failure);
  if (!failure) return;
  const std::string cause = failure.message();
  fs::remove(link, failure);
  fail(ErrorKind::usage, "cannot write {}: {}", target.string(), cause);
}

// Two files cannot be replaced at once. So the new weights first get a name of their own, and the graph
// points there while the old weights are replaced. All writing, which a full disk may stop, precedes all
// renaming.
void write_pair(const Graph& graph, GraphJsonParts parts, const Tensors& weights, const fs::path& path,
                const fs::path& weights_path) {
  const fs::path staged =
      path.parent_path() / fmt::format("vkfuse-{:08x}.safetensors", std::random_device()());
  AtomicFile last_graph(path);
  parts.weights = weights_path.filename().string();
  last_graph.write(graph_json(graph, parts));
  AtomicFile interim_graph(path);
  parts.weights = staged.filename().string();
  interim_graph.write(graph_json(graph, parts));
  within(weights_path.string(), [&] {
    AtomicFile staged_weights(staged);
    write_safetensors(weights, staged_weights);
    staged_weights.commit();
    copy_permissions(weights_path, staged);
  });

  const FolderLock lock(path.parent_path());
  interim_graph.commit();
  link_into_place(staged, weights_path);
  last_graph.commit();
  std::error_code ignored;
  fs::remove(staged, ignored);
}

}  // namespace

std::vector<fs::path> write_model(const Graph& graph, const fs::path& path,
                                  const std::vector<fs::path>& protect) {
  SourceFiles(protect).protect(path, kRenameAdvice);
  if (const std::string extension = extension_of(path); extension == ".onnx" || extension == ".safetensors") {
    fail(ErrorKind::usage, "cannot write {}: the result is a JSON graph; name it .json", path.string());
  }
  std::error_code ignored;
  const bool stream = fs::is_other(path, ignored);  // a pipe or a terminal has no folder for weights
  GraphJsonParts parts;
  Tensors weights;
  for (const std::string& name : constant_names(graph)) {
    const Tensor& tensor = graph.constants.at(name);
    if (stream || is_small(tensor) || name == kSafetensorsMetadata) {
      parts.constants.push_back(constant_json(name, tensor, true));
    } else {
      weights.emplace(name, tensor);
    }
  }
  if (weights.empty()) {
    write_file(path, graph_json(graph, parts));
    return {path};
  }
  // The weights lie beside the file itself, so that all links to it find the same ones.
  const fs::path target = link_target(path);
  const fs::path weights_path = weights_path_for(target);
  SourceFiles(protect).protect(weights_path, kRenameAdvice);
  check_weights_replaceable(weights_path, target);
  write_pair(graph, std::move(parts), weights, target, weights_path);
  return {path, weights_path};
}

}  // namespace vkfuse
