// RNN, GRU and LSTM: all steps in one workgroup for each item of the batch, or a dispatch for each step.

#include <cmath>

#include "codegen/epilogue.hpp"
#include "codegen/function.hpp"
#include "graph/recurrence.hpp"
#include "kernels/families.hpp"
#include "kernels/offers.hpp"

namespace vkfuse {
namespace {

struct RecurrenceTile {
  int64_t across;  // quads of hidden values that a workgroup computes at a time
  int64_t team;    // threads that share the sums of one quad
  bool is_whole;
};

int64_t phases_of(const Recurrence& r) { return r.cell == CellKind::gru ? 2 : 1; }

void define_gate_functions(Program& program, const Recurrence& r) {
  for (size_t i = 0; i < r.activations.size(); ++i) {
    const auto& [function, alpha, beta] = r.activations[i];
    const std::string clip = i == 2 || std::isinf(r.clip)
                                 ? ""
                                 : fmt::format("  x = float_min(float_max(x, vec4({})), vec4({}));\n",
                                               float_literal(-r.clip), float_literal(r.clip));
    program.add_code(fmt::format(
        "vec4 activation{}(vec4 x) {{\n  const float a = {};\n  const float b = {};\n{}  return {};\n}}\n", i,
        float_literal(alpha), float_literal(beta), clip, function->glsl));
  }
}

void write_recurrence(Program& program, const Node& node, const Recurrence& r, const RecurrenceTile& tile) {
  const Variable step{"step", r.steps};
  const Variable item{"item", r.batch};
  const Variable gate{"gate", r.gates};
  const Variable part{"part", r.parts};
  const Variable k{"k", r.hidden};
  const Variable quad{"quad", ceil_div(r.hidden, 4)};
  const Names& in = node.inputs;
  define_load(program, "load_input", {step, item, gate, quad},
              {in[kGateInputs], {step.index(), item.index(), gate.index(), quad.lanes()}});
  define_load(program, "load_weight", {k, gate, quad},
              {in[kGateWeights], {k.index(), gate.index(), quad.lanes()}});
  define_load(program, "load_length", {item}, {in[kStepCounts], {item.index()}});
  define_load(program, "load_first", {item, part, quad},
              {in[kFirstState], {item.index(), part.index(), quad.lanes()}});
  if (node.has_input(kGateExtras)) {
    define_load(program, "load_extra", {gate, quad}, {in[kGateExtras], {gate.index(), quad.lanes()}});
  } else {
    program.define("load_extra(gate, quad)", "vec4(0.0)");
  }
  define_epilogue(program, {{step, item, part, quad},
                            {step.index(), item.index(), part.index(), quad.lanes()},
                            3,
                            node.outputs[0]});
  define_gate_functions(program, r);
  program.define_mode({"RNN", "GRU", "GRU_LINEAR", "LSTM"}, static_cast<size_t>(r.cell));
  program.define({{"LENGTH", r.steps},
                  {"HIDDEN", r.hidden},
                  {"QUADS", quad.count},
                  {"GATES", r.gates},
                  {"PHASES", phases_of(r)},
                  {"REVERSE", r.reverse},
                  {"COUPLES", r.couples},
                  {"ACROSS", tile.across},
                  {"TEAM", tile.team},
                  {"WHOLE", tile.is_whole}});
  if (!tile.is_whole) program.add_scratch(4 * r.batch * quad.count);
  program.launch("recurrence.comp",
                 tile.is_whole
                     ? Ints{r.batch}
                     : Ints(1 + r.steps * phases_of(r), r.batch * ceil_div(quad.count, tile.across)),
                 tile.across * tile.team);
}

Demand recurrence_demand(const Recurrence& r, const RecurrenceTile& tile) {
  const int64_t quads = ceil_div(r.hidden, 4);
  const int64_t turns = r.steps * phases_of(r);
  const int64_t all = turns * ceil_div(quads, tile.across);
  const auto own = static_cast<double>(tile.is_whole ? all : 1);
  const auto loads = static_cast<double>(4 * r.gates * ceil_div(quads, tile.team));
  const auto exchanged = static_cast<double>(r.gates * tile.team);
  return {.groups = r.batch * (tile.is_whole ? 1 : all),
          .threads = tile.across * tile.team,
          .shared_bytes = 16 * (r.gates * tile.across * tile.team + (tile.is_whole ? 4 * quads : 0)),
          .bytes = own * static_cast<double>(16 * r.gates * r.hidden * tile.across),
          .registers = 64,
          .instructions = own * (150 + 6 * loads + 5 * exchanged),
          .accesses = own * (2 * loads + exchanged),
          .round_trips = own * (1 + loads / 32),
          .barriers = 2 * own,
          .rounds = tile.is_whole ? 1 : 1 + turns,
          .code = 600};
}

}  // namespace

void add_recurrence(const Task& task, const Node& anchor, Candidates& candidates) {
  const Recurrence r(NodeView(anchor, *task.graph));
  const int64_t quads = ceil_div(r.hidden, 4);
  for (const bool is_whole : {true, false}) {
    for (const int64_t across : doublings(4, 64, quads)) {
      for (const int64_t team : doublings(1, 512 / across, quads)) {
        const RecurrenceTile tile{across, team, is_whole};
        offer(candidates, task,
              variant_of(is_whole ? "recurrence" : "recurrence-steps", "quads{} team{}", across, team),
              recurrence_demand(r, tile),
              [=, &anchor](Program& program) { write_recurrence(program, anchor, r, tile); });
      }
    }
  }
}

}  // namespace vkfuse
