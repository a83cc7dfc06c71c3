#include "commands.hpp"
#include "file_set.hpp"
#include "model.hpp"
#include "placement.hpp"
#include "reference/reference.hpp"
#include "script/outline.hpp"
#include "session/capacities.hpp"
#include "tune/precision_search.hpp"
#include "tune/weight_search.hpp"

namespace vkfuse::app {
namespace {

struct Optimized {
  size_t nodes_before = 0;
  size_t nodes_after = 0;
  std::vector<PassReport> passes;
  Placement placement;
  Names files;
  std::optional<PrecisionSearch> search;
  std::optional<WeightSearch> weights;
  std::optional<Names> pinned;  // if dimensions stay open
};

void print_pass(const PassReport& pass, bool explain, Console& console) {
  constexpr size_t kExamples = 3;
  const bool explains = explain && !pass.refusals.empty();
  if (pass.changes.empty() && pass.nodes_before == pass.nodes_after && !explains) return;
  console.line("{}: {}, {} -> {}", pass.name, count_of(pass.changes.size(), "change"), pass.nodes_before,
               count_of(pass.nodes_after, "node"));
  const size_t shown = explain ? pass.changes.size() : std::min(pass.changes.size(), kExamples);
  for (size_t i = 0; i < shown; ++i) console.line("  {}", pass.changes[i]);
  if (shown < pass.changes.size())
    console.line("  and {} more, which --explain lists", pass.changes.size() - shown);
  if (!explain) return;
  for (const PassRefusal& refusal : pass.refusals) console.line("  left alone: {}", refusal.text);
}

void print(const Optimized& result, bool explain, Console& console) {
  for (const PassReport& pass : result.passes) print_pass(pass, explain, console);
  console.line("{} -> {}", result.nodes_before, count_of(result.nodes_after, "node"));
  if (result.pinned) {
    console.line(
        "its sizes stay open, so the passes run when it is compiled; --shape binds those of its inputs");
  } else {
    console.line("on {}: {}", result.placement.profile, summarize(result.placement.plan));
  }
  if (explain) {
    for (const std::string& pin : result.pinned.value_or(Names())) console.line("  pinned: {}", pin);
    for (const std::string& node : describe_cpu_nodes(result.placement.plan))
      console.line("  on the CPU: {}", node);
  }
  if (const auto& search = result.search) {
    console.line("kept {} of {} in fp32{}{}", search->kept_layers, count_of(search->layers, "layer"),
                 search->kept.empty() ? "" : ": ", abridge(search->kept, explain ? search->kept.size() : 12));
    console.line("error against fp32: {:.1e} before, {:.1e} after", search->error_before,
                 search->error_after);
  }
  if (const auto& weights = result.weights) {
    console.line("weights: {} before, {} after; {} of {} stay wider{}{}", format_bytes(weights->bytes_before),
                 format_bytes(weights->bytes_after), weights->kept_wider.size(), weights->weights,
                 weights->kept_wider.empty() ? "" : ": ",
                 abridge(weights->kept_wider, explain ? weights->weights : 12));
    if (weights->error) console.line("error against the given weights: {:.1e}", *weights->error);
  }
  for (const std::string& file : result.files) console.line("wrote {}", file);
}

Json::Fields to_fields(const Optimized& result) {
  std::vector<Json> passes;
  for (const PassReport& pass : result.passes) {
    Names refusals;
    for (const PassRefusal& refusal : pass.refusals) refusals.push_back(refusal.text);
    passes.push_back(Json::object({{"name", pass.name},
                                   {"nodes_before", pass.nodes_before},
                                   {"nodes_after", pass.nodes_after},
                                   {"changes", pass.changes},
                                   {"refusals", refusals}}));
  }
  Json::Fields fields{{"files", result.files},
                      {"nodes_before", result.nodes_before},
                      {"nodes_after", result.nodes_after},
                      {"passes", passes},
                      {"profile", result.placement.profile},
                      {"cpu_reasons", describe_cpu_nodes(result.placement.plan)}};
  if (result.pinned) fields.emplace_back("pinned", *result.pinned);
  if (const auto& search = result.search)
    fields.insert(fields.end(), {{"keep_fp32", search->kept},
                                 {"error_before", search->error_before},
                                 {"error_after", search->error_after}});
  if (const auto& weights = result.weights)
    fields.insert(fields.end(), {{"bytes_before", weights->bytes_before},
                                 {"bytes_after", weights->bytes_after},
                                 {"kept_wider", weights->kept_wider},
                                 {"error_after", weights->error ? Json(*weights->error) : Json()}});
  add_plan_fields(fields, result.placement.plan);
  return fields;
}

// The model as it was read, and each set of inputs in --input.
Model load_with_samples(const Arguments& arguments, std::vector<Tensors>& inputs, Console& console) {
  ModelFile opened = open_model(arguments, console);
  std::vector<NamedFile> files = input_files(arguments, opened, console);
  std::vector<std::vector<NamedFile>> sets;
  if (const std::optional<FileSet> set = FileSet::take(files, arguments, console)) {
    for (const FileSet::Item& item : set->items()) sets.push_back(set->files_of(item));
  }
  if (sets.empty()) sets.emplace_back();
  Model model;
  for (std::vector<NamedFile>& set : sets) {
    set.insert(set.end(), files.begin(), files.end());
    model = read_inputs(arguments, opened, set, Purpose::run, console);
    opened.files = model.files;
    inputs.push_back(model.inputs);
  }
  return model;
}

// With no --input, random values stand in, at a batch of one and a modest size. Nothing, if that does not
// run.
std::vector<Tensors> made_up_samples(Graph graph, Console& console) {
  constexpr int64_t kSize = 32;
  for (Input& input : graph.inputs) {
    for (Dim& dim : input.dims) dim = !is_open(dim) ? dim : Dim(&dim == input.dims.data() ? 1 : kSize);
  }
  try {
    const Tensors values = random_inputs(typed_inputs(std::move(graph)));
    console.note("no --input, so the error is that on random values; real data tells more");
    return {values};
  } catch (const Error&) {
    return {};
  }
}

// Leaves the model optimized if its shapes are fixed, so that folding comes before rounding.
Model load_narrowed(const Arguments& arguments, const Target& target, Optimized& result, Console& console) {
  std::vector<Tensors> inputs;
  Model model = load_with_samples(arguments, inputs, console);
  result.nodes_before = model.graph.nodes.size();
  if (arguments.inputs.empty()) inputs = made_up_samples(model.graph, console);
  if (inputs.empty() && arguments.tolerance)
    fail(ErrorKind::usage, "--tolerance needs data for this model, in --input");
  naming_model(arguments.model, [&] {
    model.is_typed =
        !needs_script(model.graph) && shape_deciding_inputs(model.graph).empty() &&
        std::ranges::none_of(model.graph.inputs, [](const Input& input) { return is_open(input); });
    if (model.is_typed) {
      bind_inputs(model.graph, {}, Defaults::keep_open);
      result.passes = optimize(model.graph, pass_options(arguments.options));
    } else {
      result.pinned.emplace();
    }
    const WeightFormat format = arguments.weights == "fp16"   ? WeightFormat::fp16
                                : arguments.weights == "int8" ? WeightFormat::int8
                                                              : WeightFormat::int4;
    result.weights =
        narrow_weights(target, model.graph, arguments.options, inputs, format, arguments.tolerance);
    if (!model.is_typed) return;
    Graph compiled = model.graph;
    bind_inputs(compiled, {}, Defaults::keep_open);
    optimize(compiled, pass_options(arguments.options));
    result.placement = place(arguments, compiled, &target);
  });
  return model;
}

// The model, with the layers marked that its inputs need in fp32.
Model load_within_tolerance(const Arguments& arguments, const Target& target, Optimized& result,
                            Console& console) {
  if (precision_of(arguments.options) != Precision::fp16 || arguments.inputs.empty() || target.is_cpu())
    fail(ErrorKind::usage,
         "--tolerance needs --weights, or else --precision fp16, a Vulkan device, and real data in --input");
  std::vector<Tensors> inputs;
  Model model = load_with_samples(arguments, inputs, console);
  announce_device(arguments, target, console);
  naming_model(arguments.model, [&] {
    result.search = search_precision(
        target, model.graph, arguments.options, inputs, arguments.tolerance.value_or(0),
        [&](size_t done, size_t all) { console.progress(done, all, "trying layers in fp16"); });
    console.progress(1, 1, "");
    keep_labels_in_fp32(model.graph, result.search->kept);
    model.is_typed = !needs_script(model.graph);
    if (model.is_typed) bind_inputs(model.graph, inputs[0], Defaults::keep_open);
  });
  return model;
}

}  // namespace

int optimize_command(const Arguments& arguments, Console& console) {
  std::optional<Target> target;
  if (arguments.options.has("device") || arguments.tolerance || !arguments.weights.empty())
    target.emplace(arguments.options);
  Optimized result;
  Model model = target && !arguments.weights.empty() ? load_narrowed(arguments, *target, result, console)
                : target && arguments.tolerance ? load_within_tolerance(arguments, *target, result, console)
                                                : load_model(arguments, Purpose::inspect, console);
  naming_model(arguments.model, [&] {
    if (result.weights) return;
    result.nodes_before = model.graph.nodes.size();
    if (!model.is_typed) {
      result.pinned = model.open || needs_script(model.graph) ? Names() : pins_of(model.graph);
      return;
    }
    result.passes = optimize(model.graph, pass_options(arguments.options));
    result.placement = place(arguments, model.graph, target ? &*target : nullptr);
  });
  result.nodes_after = model.graph.nodes.size();

  std::filesystem::path path = arguments.output;
  if (path.empty()) path = std::filesystem::path(arguments.model).replace_extension(".opt.json");
  {
    const auto hold = console.interrupts().hold();
    for (const auto& file : write_model(model.graph, path, model.files))
      result.files.push_back(file.string());
  }
  if (arguments.json) {
    console.json(to_fields(result));
  } else {
    print(result, arguments.explain, console);
  }
  return kDone;
}

}  // namespace vkfuse::app
