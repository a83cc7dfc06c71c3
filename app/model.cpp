#include "model.hpp"

#include <charconv>

#include "base/text.hpp"
#include "commands.hpp"
#include "reference/reference.hpp"
#include "script/outline.hpp"

namespace vkfuse::app {
namespace {

bool lacks_settings(const Model& model) {
  return std::ranges::any_of(shape_deciding_inputs(model.graph), [&](const std::string& name) {
    return !model.inputs.contains(name) && find_input(model.graph, name).default_value.empty();
  });
}

bool has_open_inputs(const Model& model) {
  Graph trial = model.graph;
  freeze_inputs(trial, model.inputs, Defaults::keep_open);
  return std::ranges::any_of(trial.inputs, [](const Input& input) { return is_open(input); });
}

}  // namespace

ModelFile open_model(const Arguments& arguments, Console& console) {
  ModelFile opened = read_model(arguments.model, arguments.cut_at);
  naming_model(arguments.model,
               [&] { apply_options(opened.graph, arguments.options, opened.dropped_inputs); });
  // Only `tune` writes a tuning file, and it keeps what is there.
  if (arguments.command != tune_command) opened.files.emplace_back(arguments.options.text("tuning"));
  console.detail(fmt::format("{}: {}, {}", arguments.model, count_of(opened.graph.nodes.size(), "node"),
                             count_of(opened.graph.constants.size(), "constant")));
  return opened;
}

Model read_inputs(const Arguments& arguments, ModelFile opened, const std::vector<NamedFile>& files,
                  Purpose purpose, Console& console) {
  for (const NamedFile& file : files) opened.files.push_back(file.path);
  const InputReader reader(arguments, opened.graph);
  Loaded loaded = reader.read(files);
  reader.require_picture(loaded.picture.has_value());
  log_loading(loaded, console);
  if (purpose == Purpose::run && !arguments.inputs.empty())
    naming_model(arguments.model, [&] { require_values(opened.graph, loaded.values); });
  return {std::move(opened.graph), std::move(opened.files), std::move(loaded.values), false, loaded.picture};
}

void make_up_inputs(const Arguments& arguments, const Graph& typed, Model& model, Console& console) {
  if (!arguments.inputs.empty()) return;
  const auto seed = static_cast<uint32_t>(arguments.options.number("seed", 0));
  model.inputs = random_inputs(typed, seed);
  model.random = !model.inputs.empty();
  if (model.random) console.note(fmt::format("no --input, so the inputs are random values (seed {})", seed));
}

void prepare_session(const Arguments& arguments, Session& session, Model& model, Console& console) {
  naming_model(arguments.model, [&] {
    if (arguments.inputs.empty() && (!session.graph().ranges.empty() || session.is_scripted()))
      make_up_inputs(arguments, typed_inputs(session.graph()), model, console);
    const std::shared_ptr<CompiledModel> prepared = session.prepare(model.inputs);
    if (prepared && !model.random) make_up_inputs(arguments, prepared->graph(), model, console);
  });
}

Model load_model(const Arguments& arguments, Purpose purpose, Console& console) {
  ModelFile opened = open_model(arguments, console);
  const std::vector<NamedFile> files = input_files(arguments, opened, console);
  Model model = read_inputs(arguments, std::move(opened), files, purpose, console);
  naming_model(arguments.model, [&] {
    if (needs_script(model.graph) || (purpose == Purpose::inspect && lacks_settings(model))) {
      if (purpose == Purpose::run && arguments.inputs.empty())
        make_up_inputs(arguments, typed_inputs(model.graph), model, console);
      model.open = model.graph;
      model.given = model.inputs;
      model.is_typed = false;
      return;
    }
    if (purpose == Purpose::inspect && has_open_inputs(model)) {
      model.inputs = freeze_inputs(model.graph, std::move(model.inputs), Defaults::keep_open);
      model.is_typed = false;
      return;
    }
    if (!model.graph.ranges.empty()) model.open = model.graph;
    model.given = model.inputs;
    model.inputs = bind_inputs(model.graph, std::move(model.inputs),
                               purpose == Purpose::run ? Defaults::freeze : Defaults::keep_open);
    if (purpose == Purpose::run) make_up_inputs(arguments, model.graph, model, console);
    if (model.random) model.given = model.inputs;
  });
  return model;
}

}  // namespace vkfuse::app
