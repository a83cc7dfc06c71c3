#include "model.hpp"

#include <charconv>

#include "base/text.hpp"
#include "commands.hpp"

namespace vkfuse::app {
namespace {

void apply_shape_flag(Graph& graph, const std::string& flag) {
  const size_t equals = flag.rfind('=');
  if (equals != std::string::npos)
    return bind_shape(graph, flag.substr(0, equals), parse_shape(flag.substr(equals + 1)));
  if (graph.inputs.size() != 1)
    fail(ErrorKind::usage, "--shape {0} needs the input's name, as in NAME={0}", flag);
  bind_shape(graph, graph.inputs.front().name, parse_shape(flag));
}

Model bind_model(const Arguments& arguments, ModelFile opened, Loaded loaded, Purpose purpose,
                 Console& console) {
  Model model{std::move(opened.graph), std::move(opened.files)};
  model.picture = loaded.picture;
  // Only `tune` writes a tuning file, and it keeps what is there.
  if (arguments.command != tune_command) model.files.emplace_back(arguments.compile.tuning);
  const bool random = purpose == Purpose::run && arguments.inputs.empty();
  naming_model(arguments.model, [&] {
    if (purpose == Purpose::run && !random) require_values(model.graph, loaded.values);
    const Defaults defaults = purpose == Purpose::run ? Defaults::freeze : Defaults::keep_open;
    model.inputs = bind_inputs(model.graph, std::move(loaded.values), defaults);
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

Model bind_files(const Arguments& arguments, ModelFile opened, const std::vector<NamedFile>& files,
                 Purpose purpose, Console& console) {
  for (const NamedFile& file : files) opened.files.push_back(file.path);
  const InputReader reader(arguments, opened.graph);
  Loaded loaded = reader.read(files);
  reader.require_picture(loaded.picture.has_value());
  log_loading(loaded, console);
  return bind_model(arguments, std::move(opened), std::move(loaded), purpose, console);
}

Model load_model(const Arguments& arguments, Purpose purpose, Console& console) {
  ModelFile opened = open_model(arguments);
  const std::vector<NamedFile> files = input_files(arguments, opened, console);
  return bind_files(arguments, std::move(opened), files, purpose, console);
}

}  // namespace vkfuse::app
