#include "annotations.hpp"
#include "base/os/files.hpp"
#include "commands.hpp"
#include "compiler/tidy.hpp"
#include "kernel_times.hpp"
#include "model.hpp"
#include "placement.hpp"
#include "reports/devices.hpp"
#include "script/outline.hpp"
#include "session/binding.hpp"
#include "session/session.hpp"

namespace vkfuse::app {
namespace {

std::string format_of(const Arguments& arguments) {
  if (!arguments.format.empty()) return arguments.format;
  const std::string extension = std::filesystem::path(arguments.output).extension();
  if (extension == ".json" || extension == ".dot" || extension == ".html") return extension.substr(1);
  return arguments.json ? "json" : "text";
}

struct Dump {
  Graph optimized;
  std::optional<Graph> shown;  // if it is not the graph as loaded
  std::vector<PassReport> passes;
  Placement placement;
  std::vector<double> step_ms;
};

// Placement is known only at the end, so all passes run whichever one is shown.
Dump prepare(const Arguments& arguments, const Model& model, const Target* target, const std::string& after) {
  Dump dump{model.graph};
  if (!model.is_typed && target && model.open && (arguments.profile || !arguments.inputs.empty())) {
    // The stages of a script are known once it has run.
    Session session(*target, *model.open, arguments.options);
    session.run(model.given);
    const Work work = session.work(model.given);
    dump.placement = {describe_device(*target), work.plan()};
    if (arguments.profile) dump.step_ms = time_kernels(*target, work, arguments.repeat).step_ms;
  }
  if (!model.is_typed) return dump;
  PassOptions options = pass_options(arguments.options);
  options.after_each = [&](const PassReport& pass, const Graph& graph) {
    if (pass.name == after) dump.shown = graph;
  };
  dump.passes = optimize(dump.optimized, options);
  if (after == "all") dump.shown = dump.optimized;
  if (!after.empty() && !dump.shown) fail(ErrorKind::usage, "--after {}: that pass is turned off", after);
  dump.placement = place(arguments, dump.optimized, target, arguments.profile ? &model.inputs : nullptr);
  if (arguments.profile) {
    LoadedPlan runner(*target, dump.optimized, dump.placement.plan);
    dump.step_ms = time_kernels(*target, runner, model.inputs, arguments.repeat).step_ms;
  }
  return dump;
}

std::string render(const std::string& format, const Graph& loaded, const Dump& dump) {
  const Graph& shown = dump.shown ? *dump.shown : loaded;
  const Annotations annotations = annotate(shown, dump.placement.plan, dump.passes, dump.step_ms);
  if (format == "json") return json_view(shown, annotations);
  if (format == "dot") return dot_view(shown, annotations);
  if (format == "html") return html_view(loaded, shown, annotations);
  return text_view(shown, annotations);
}

Names write_shaders(const Plan& plan, const std::filesystem::path& folder) {
  Names files;
  std::filesystem::create_directories(folder);
  for (const Shader& shader : plan.shaders) {
    files.push_back(folder / fmt::format("{:03}_{:.100}.comp", files.size(), shader.name));
    write_file(files.back(), tidy(shader.source));
  }
  return files;
}

}  // namespace

int dump_graph_command(const Arguments& arguments, Console& console) {
  std::optional<Target> target;
  if (arguments.options.has("device") || arguments.profile) target.emplace(arguments.options);
  Model model = load_model(arguments, arguments.profile ? Purpose::run : Purpose::inspect, console);
  if (!model.is_typed && !needs_script(model.graph) &&
      (!arguments.shaders.empty() || !model.graph.ranges.empty())) {
    naming_model(arguments.model, [&] { bind_inputs(model.graph, model.inputs, Defaults::keep_open); });
    model.is_typed = true;
  }
  SourceFiles(model.files).protect(arguments.output);
  const std::string format = format_of(arguments);
  // The page shows two graphs, and the loaded one is always the first.
  const std::string after = arguments.after.empty() && format == "html" ? "all" : arguments.after;
  const Dump dump = naming_model(
      arguments.model, [&] { return prepare(arguments, model, target ? &*target : nullptr, after); });
  const std::string text = render(format, model.graph, dump);
  console.note(model.is_typed
                   ? fmt::format("on {}: {}", dump.placement.profile, summarize(dump.placement.plan))
                   : "this is the graph as loaded, since the passes need all its sizes; --shape binds those "
                     "of its inputs");

  Names shaders;
  {
    const auto hold = console.interrupts().hold();
    if (!arguments.shaders.empty()) shaders = write_shaders(dump.placement.plan, arguments.shaders);
    if (!arguments.output.empty()) write_file(arguments.output, text);
  }
  if (!arguments.shaders.empty()) {
    console.note(fmt::format("wrote {} to {}", count_of(shaders.size(), "shader"), arguments.shaders));
  }
  if (!arguments.output.empty()) {
    console.note("wrote " + arguments.output);
    if (arguments.json) console.json({{"format", format}, {"file", arguments.output}, {"shaders", shaders}});
  } else if (arguments.json && format != "json") {
    console.json({{"format", format}, {"text", text}, {"shaders", shaders}});
  } else {
    console.write(text);
  }
  return kDone;
}

}  // namespace vkfuse::app
