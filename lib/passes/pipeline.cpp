#include "passes/pipeline.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/interruption.hpp"
#include "base/text.hpp"
#include "passes/passes.hpp"

namespace vkfuse {
namespace {

using passes::Editor;
using Step = void (*)(Editor&);

struct Pass {
  std::string_view name;
  std::vector<Step> steps;
  bool required = false;  // what follows the passes depends on it
};

void open_saved_groups(Editor& editor) {
  bool any = false;
  editor.sweep([&](Editor& /*same*/, const Node& node) {
    if (!node.is_group()) return;
    editor.report().changes.push_back(fmt::format("{}: opened", describe(node)));
    any = true;
  });
  if (any) editor.set_nodes(open_groups(editor.take_nodes()));
}

const std::vector<Pass>& pipeline() {
  using namespace passes;
  static const std::vector<Pass> list = {
      {"open_groups", {open_saved_groups}, true},
      {"encode_weights", {encode_weights}},
      {"lower", {lower}, true},
      {"remove_dead", {remove_dead}},
      {"fold_constants", {fold_constants}},
      {"remove_identities", {remove_identities}},
      {"scatters_to_gathers", {scatters_to_gathers, fold_constants}},
      {"samples_to_gathers", {samples_to_gathers}},
      {"scans_to_sums", {scans_to_sums}},
      {"merge_views", {merge_views}},
      {"split_concats", {split_concats}},
      {"merge_duplicates", {merge_duplicates}},
      {"merge_clamps", {merge_clamps}},
      {"find_activations", {find_activations}},
      {"find_norms", {find_norms}},
      {"find_attention", {find_attention}},
      {"shrink_masks", {shrink_masks}},
      {"fold_pads", {fold_pads}},
      {"fold_scales", {fold_scales}},
      {"hoist_units", {hoist_units}},
      {"lift_depthwise", {lift_depthwise}},
      {"pools_to_means", {pools_to_means}},
      {"split_pools", {split_pools}},
      {"split_group_norms", {split_group_norms}},
      {"split_attention", {split_attention}},
      {"sink_resizes", {sink_resizes}},
      {"order_rows", {order_rows, merge_views}},
      {"hoist_slices", {hoist_slices}},
      {"clean_up", {fold_constants, remove_identities, merge_views, merge_duplicates}},
      {"fold_divisors", {fold_divisors}},
      {"merge_mat_muls", {merge_mat_muls}},
      {"tie_tables", {tie_tables}},
      {"fuse", {fuse}},
  };
  return list;
}

const Pass& pass_named(const std::string& name) {
  for (const Pass& pass : pipeline()) {
    if (pass.name == name) return pass;
  }
  const std::string hint = did_you_mean(name, pass_names());
  fail(ErrorKind::usage, "there is no pass '{}'{}", name,
       hint.empty() ? "; the passes are " + join(pass_names(), ", ") : hint);
}

// The passes to run. A disabled pass is also left out of any other that repeats it.
std::vector<Pass> chosen_passes(const PassOptions& options) {
  std::vector<Pass> chosen = pipeline();
  if (!options.stop_after.empty() && options.stop_after != "all") {
    chosen.resize(&pass_named(options.stop_after) - pipeline().data() + 1);
  }
  Names disabled = options.disabled;
  if (!options.fuse) disabled.emplace_back("fuse");
  for (const std::string& name : disabled) {
    const Pass& skipped = pass_named(name);
    if (skipped.required) {
      fail(ErrorKind::usage, "the pass '{}' cannot be disabled: kernels exist only for what it leaves", name);
    }
    std::erase_if(chosen, [&](const Pass& pass) { return pass.name == name; });
    if (skipped.steps.size() > 1) continue;
    for (Pass& pass : chosen) std::erase(pass.steps, skipped.steps[0]);
  }
  return chosen;
}

}  // namespace

void PassReport::refuse(const Node& node, std::string_view why) {
  refusals.push_back({node.sources()[0], fmt::format("{}: {}", describe(node), why)});
}

Names pass_names() {
  Names names;
  for (const Pass& pass : pipeline()) names.emplace_back(pass.name);
  return names;
}

std::vector<PassReport> optimize(Graph& graph, const PassOptions& options) {
  const std::vector<Pass> chosen = chosen_passes(options);
  std::vector<PassReport> reports;
  Editor editor(graph);
  for (const Pass& pass : chosen) {
    allow_interruption();
    editor.report() = {.name = std::string(pass.name), .nodes_before = editor.node_count()};
    for (const Step step : pass.steps) step(editor);
    editor.report().nodes_after = editor.node_count();
    reports.push_back(std::move(editor.report()));
    if (options.after_each) {
      graph.nodes = editor.copy_nodes();
      options.after_each(reports.back(), graph);
    }
  }
  graph.nodes = editor.take_nodes();
  return reports;
}

}  // namespace vkfuse
