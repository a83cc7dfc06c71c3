#include "model.hpp"

#include <algorithm>
#include <charconv>
#include <set>

#include "base/text.hpp"
#include "commands.hpp"
#include "formats/image.hpp"

namespace vkfuse::app {
namespace {

// The longest of `names` that `flag` begins with, as NAME=, since both names and paths may hold an equals
// sign.
const std::string* name_in(const std::string& flag, const Names& names) {
  const std::string* longest = nullptr;
  for (const std::string& name : names) {
    if (flag.starts_with(name + '=') && (!longest || name.size() > longest->size())) longest = &name;
  }
  return longest;
}

NamedFile split_flag(const std::string& flag, const Names& names, std::string_view role) {
  if (const std::string* name = name_in(flag, names)) return {*name, flag.substr(name->size() + 1)};
  std::error_code ignored;
  const size_t equals = flag.find('=');
  if (equals == std::string::npos || std::filesystem::exists(flag, ignored)) return {"", flag};
  const std::string name = flag.substr(0, equals);
  fail(ErrorKind::usage, "the model has no {} '{}', only [{}]{}", role, name, abridge(names, 10),
       did_you_mean(name, names));
}

void apply_shape_flag(Graph& graph, const std::string& flag) {
  const size_t equals = flag.rfind('=');
  if (equals != std::string::npos)
    return bind_shape(graph, flag.substr(0, equals), parse_shape(flag.substr(equals + 1)));
  if (graph.inputs.size() != 1)
    fail(ErrorKind::usage, "--shape {0} needs the input's name, as in NAME={0}", flag);
  bind_shape(graph, graph.inputs.front().name, parse_shape(flag));
}

Preprocess preprocessing(const Arguments& arguments, const Graph& graph) {
  const Preprocess base = arguments.preset.empty() ? model_preprocess(graph).value_or(Preprocess{})
                                                   : preprocess_preset(arguments.preset);
  return overlay(base, arguments.preprocess);
}

void require_values(const Graph& graph, const Tensors& values) {
  for (const Input& input : graph.inputs) {
    if (values.contains(input.name) || !input.default_value.empty()) continue;
    fail(ErrorKind::usage, "input '{0}' ({1}) has no value; add --input {0}=FILE", input.name,
         declared_type(input));
  }
}

}  // namespace

Shape parse_shape(const std::string& text) {
  Shape shape;
  const char* const end = text.data() + text.size();
  for (const char* at = text.data(); at != end;) {
    const auto [next, status] = std::from_chars(at, end, shape.emplace_back());
    const bool continues = end - next > 1 && std::string_view("xX,").find(*next) != std::string_view::npos;
    if (status != std::errc() || shape.back() < 0 || (next != end && !continues)) {
      fail(ErrorKind::usage, "'{}' is not a shape; write one as 1x3x224x224", text);
    }
    at = continues ? next + 1 : end;
  }
  return shape;
}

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

ModelFile open_model(const Arguments& arguments) {
  ModelFile opened = read_model(arguments.model, arguments.cut_at);
  naming_model(arguments.model, [&] {
    for (const std::string& flag : arguments.shapes) {
      if (name_in(flag, opened.dropped_inputs) == nullptr) apply_shape_flag(opened.graph, flag);
    }
    keep_in_fp32(opened.graph, arguments.keep_fp32);
  });
  return opened;
}

std::vector<NamedFile> input_files(const Arguments& arguments, const ModelFile& opened, Console& console) {
  Names names;  // those that have a default last
  for (const bool has_default : {false, true}) {
    for (const Input& input : opened.graph.inputs) {
      if (input.default_value.empty() != has_default) names.push_back(input.name);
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

LoadedTensor read_input(const Arguments& arguments, const Graph& graph, const NamedFile& file) {
  const Input& input = find_input(graph, file.name);
  return is_image_file(file.path) ? image_to_tensor(file.path, input, preprocessing(arguments, graph))
                                  : read_tensor(file.path, input);
}

void log_conversions(const std::filesystem::path& path, const LoadedTensor& loaded, Console& console) {
  if (!loaded.notes.empty()) console.note(fmt::format("{}: {}", path.string(), join(loaded.notes, "; ")));
}

Tensors read_inputs(const Arguments& arguments, const Graph& graph, const std::vector<NamedFile>& files,
                    Console& console) {
  Tensors values;
  for (const NamedFile& file : files) {
    const LoadedTensor loaded = read_input(arguments, graph, file);
    log_conversions(file.path, loaded, console);
    values.emplace(file.name, loaded.tensor);
  }
  return values;
}

Model bind_model(const Arguments& arguments, ModelFile opened, Tensors values, Purpose purpose,
                 Console& console) {
  Model model{std::move(opened.graph), std::move(opened.files)};
  // Only `tune` writes a tuning file, and it keeps what is there.
  if (arguments.command != tune_command) model.files.emplace_back(arguments.compile.tuning);
  const bool random = purpose == Purpose::run && arguments.inputs.empty();
  naming_model(arguments.model, [&] {
    if (purpose == Purpose::run && !random) require_values(model.graph, values);
    const Defaults defaults = purpose == Purpose::run ? Defaults::freeze : Defaults::keep_open;
    model.inputs = bind_inputs(model.graph, std::move(values), defaults);
    if (random) model.inputs = random_inputs(model.graph, arguments.seed);
  });
  model.random = random && !model.inputs.empty();
  if (model.random) {
    console.note(fmt::format("no --input, so the inputs are random values (seed {})", arguments.seed));
  }
  console.detail(fmt::format("{}: {}, {}", arguments.model, count_of(model.graph.nodes.size(), "node"),
                             count_of(model.graph.constants.size(), "constant")));
  return model;
}

Model load_model(const Arguments& arguments, Purpose purpose, Console& console) {
  ModelFile opened = open_model(arguments);
  const std::vector<NamedFile> files = input_files(arguments, opened, console);
  for (const NamedFile& file : files) opened.files.push_back(file.path);
  Tensors values = read_inputs(arguments, opened.graph, files, console);
  return bind_model(arguments, std::move(opened), std::move(values), purpose, console);
}

}  // namespace vkfuse::app
