#include "inputs.hpp"

#include <algorithm>
#include <set>

#include "base/exceptions.hpp"
#include "base/text.hpp"
#include "formats/npz.hpp"
#include "formats/reading.hpp"
#include "session/binding.hpp"

namespace vkfuse::app {
namespace {

NamedFile split_flag(const std::string& flag, const Names& names, std::string_view role) {
  if (const std::string* name = name_in(flag, names)) return {*name, flag.substr(name->size() + 1), true};
  std::error_code ignored;
  const size_t equals = flag.find('=');
  if (equals == std::string::npos || std::filesystem::exists(flag, ignored)) return {"", flag};
  const std::string name = flag.substr(0, equals);
  fail(ErrorKind::usage, "the model has no {} '{}', only [{}]{}", role, name, abridge(names, 10),
       did_you_mean(name, names));
}

void add_value(Loaded& into, const std::string& name, const std::filesystem::path& path,
               const LoadedTensor& loaded) {
  into.values.emplace(name, loaded.tensor);
  if (!loaded.notes.empty())
    into.notes.push_back(fmt::format("{}: {}", path.string(), join(loaded.notes, "; ")));
}

// Archives fill only what the others leave, and raw files need the sizes that the others bind.
int turn_of(const NamedFile& file) {
  const std::string extension = extension_of(file.path);
  return extension.empty() || is_raw_extension(extension) ? 2 : is_npz_file(file.path) && !file.named ? 1 : 0;
}

}  // namespace

std::vector<NamedFile> name_files(const Names& flags, const Names& names, std::string_view role) {
  std::vector<NamedFile> files;
  std::set<std::string> taken;
  for (const std::string& flag : flags) {
    const NamedFile& file = files.emplace_back(split_flag(flag, names, role));
    if (!file.name.empty() && !taken.insert(file.name).second) {
      fail(ErrorKind::usage, "{} '{}' is given twice", role, file.name);
    }
  }
  auto next = names.begin();
  for (NamedFile& file : files) {
    if (!file.name.empty()) continue;
    next = std::find_if(next, names.end(), [&](const std::string& name) { return !taken.contains(name); });
    if (next == names.end()) {
      fail(ErrorKind::usage, "{} is one file too many: the model has {}", file.path.string(),
           count_of(names.size(), role));
    }
    file.name = *next++;
  }
  return files;
}

std::vector<NamedFile> input_files(const Arguments& arguments, const ModelFile& opened, Console& console) {
  Names names;  // those that need no file last
  for (const bool has_default : {false, true}) {
    for (const Input& input : opened.graph.inputs) {
      if ((input.default_value.empty() && !input.is_carried) != has_default) names.push_back(input.name);
    }
  }
  names.insert(names.end(), opened.dropped_inputs.begin(), opened.dropped_inputs.end());
  auto files = naming_model(arguments.model, [&] { return name_files(arguments.inputs, names, "input"); });
  std::erase_if(files, [&](const NamedFile& file) {
    const bool dropped = std::ranges::count(opened.dropped_inputs, file.name) > 0;
    if (dropped)
      console.note(
          fmt::format("{}: not read, since --cut-at drops input '{}'", file.path.string(), file.name));
    return dropped;
  });
  return files;
}

void log_loading(const Loaded& loaded, Console& console) {
  for (const std::string& note : loaded.notes) console.note(note);
  for (const std::string& warning : loaded.warnings) console.warn(warning);
}

InputReader::InputReader(const Arguments& arguments, const Graph& graph)
    : graph_{.inputs = graph.inputs, .metadata = graph.metadata},
      has_picture_flags_(!arguments.preset.empty() || arguments.preprocess != Preprocess{}),
      preprocess_(std::async(std::launch::deferred, preprocessing_for, graph_, arguments.preset,
                             arguments.preprocess)) {
  if (has_picture_flags_) preprocess_.get();
}

Loaded InputReader::read(std::vector<NamedFile> files, Loaded known) const {
  std::ranges::stable_sort(files, {}, turn_of);
  for (const NamedFile& file : files) {
    if (is_npz_file(file.path)) {
      read_archive(file, known);
    } else if (is_picture_file(file.path)) {
      const LoadedPicture picture = read_picture(file.path, find_input(graph_, file.name), preprocess_.get());
      add_value(known, file.name, file.path, picture);
      if (!known.picture) known.picture = picture.geometry;
      if (picture.has_more_pages)
        known.warnings.push_back(file.path.string() + ": only its first page or frame is read");
    } else {
      const Input input =
          turn_of(file) == 2 ? bound_by(known.values, file.name) : find_input(graph_, file.name);
      known.values.erase(file.name);
      add_value(known, file.name, file.path, read_tensor(file.path, input));
    }
  }
  return known;
}

void InputReader::read_archive(const NamedFile& file, Loaded& into) const {
  const NpzFile archive(file.path);
  const Names inputs = input_names(graph_);
  Names used;
  Names unused;
  for (const std::string& name : archive.names())
    ((file.named ? name == file.name : is_among(name, inputs)) ? used : unused).push_back(name);
  if (used.empty() && unused.size() == 1)
    return add_value(into, file.name, file.path, archive.read(unused[0], find_input(graph_, file.name)));
  if (used.empty()) {
    invalid("{}: holds the arrays [{}], and none is named '{}'; save it as in np.savez(file, {}=array)",
            file.path.string(), abridge(unused, 10), file.name, file.name);
  }
  for (const std::string& name : used) {
    if (!into.values.contains(name))
      add_value(into, name, file.path, archive.read(name, find_input(graph_, name)));
  }
  if (!file.named && !unused.empty())
    into.notes.push_back(
        fmt::format("{}: the model has no use for {}", file.path.string(), abridge(unused, 5)));
}

Input InputReader::bound_by(const Tensors& values, const std::string& name) const {
  Graph bound{.inputs = graph_.inputs};
  for (const auto& [other, value] : values) {
    if (other != name) bind_shape(bound, other, value.shape());
  }
  return find_input(bound, name);
}

void InputReader::require_picture(bool has_picture) const {
  if (has_picture_flags_ && !has_picture)
    fail(ErrorKind::usage,
         "flags such as --preset and --mean apply only to a picture, and no input is one; leave them out");
}

}  // namespace vkfuse::app
