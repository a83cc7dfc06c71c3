#include "kernels/attention/attention.hpp"

#include "base/error.hpp"
#include "codegen/epilogue.hpp"
#include "graph/geometry.hpp"
#include "kernels/offers.hpp"
#include "kernels/prologue.hpp"

namespace vkfuse {
namespace {

void add_vector(const Task& task, const Attention& attention, Candidates& candidates) {
  const int64_t slices = ceil_div(attention.quad.count, 16);
  const int64_t slice = ceil_div(attention.quad.count, slices);
  const int64_t loads = ceil_div(attention.depth, 4) + slice;
  for (const int64_t team : doublings(1, 16, attention.key.count)) {
    for (const int64_t threads : doublings(32, 128, team * attention.query.count)) {
      const int64_t keys = ceil_div(attention.key.count, team);
      const Demand demand{
          .groups = attention.head.count * slices * ceil_div(attention.query.count, threads / team),
          .threads = threads,
          .shared_bytes = team == 1 ? 0 : threads * (slice + 1) * 16,
          .bytes = static_cast<double>(attention.key.count * loads * 8),
          .registers = std::min<int64_t>(40 + 4 * loads, 255),
          .instructions = static_cast<double>(keys * (20 + 10 * loads) + 10 * team * slice),
          .accesses = static_cast<double>(keys * loads + team * slice),
          .round_trips = static_cast<double>(keys)};
      offer(candidates, task, variant_of("attention", "team{} threads{}", team, threads), demand,
            [=](Program& program) {
              define_teams(program, attention, slice, team);
              program.include("team.comp");
              program.launch("attention_vector.comp", demand.groups, demand.threads);
            });
    }
  }
}

}  // namespace

void define_attention(Program& program, const Attention& attention, const Variable& key,
                      const Index& mask_column) {
  const Node& node = *attention.node;
  const Index query = attention.query.index();
  for (const auto& [input, load] : {std::pair{kAttentionMask, "load_mask"}, {kAttentionKept, "load_kept"}}) {
    if (!node.has_input(input)) continue;
    const std::string& value = node.inputs[input];
    define_load(
        program, load, {attention.head, attention.query, key},
        {value, broadcast_position(attention.at(query, mask_column), program.graph().shape_of(value))});
  }
  define_epilogue(program, {{attention.head, attention.query, attention.quad},
                            attention.at(query, attention.quad.lanes()),
                            3,
                            node.outputs[0]});
  program.define({{"QUERIES", attention.query.count},
                  {"KEYS", attention.key.count},
                  {"VALUE_QUADS", attention.quad.count},
                  {"MASKED", node.has_input(kAttentionMask)},
                  {"SELECTS", node.has_input(kAttentionKept)}});
  program.define_mode({"NEVER_ZERO", "ZERO_IF_MASKED", "ZERO_IF_UNDEFINED"},
                      static_cast<size_t>(zero_rows_of(node)));
  program.include("attention_scores.comp");
  program.define("SCALE", float_literal(node.float_attr("scale", 1)));
}

void define_quad_loads(Program& program, const Attention& attention) {
  const Variable d{"d", ceil_div(attention.depth, 4)};
  for (const size_t input : {0, 1}) {
    const Variable& row = input == 0 ? attention.query : attention.key;
    Element element = attention.element(input, row.index(), d.lanes());
    element.guards = {{d.lanes(), attention.depth}};
    define_load(program, input == 0 ? "load_q" : "load_k", {attention.head, row, d}, element);
  }
  define_load(program, "load_v", {attention.head, attention.key, attention.quad},
              attention.element(2, attention.key.index(), attention.quad.lanes()));
}

void define_teams(Program& program, const Attention& attention, int64_t slice, int64_t team) {
  define_quad_loads(program, attention);
  const int64_t depth_quads = ceil_div(attention.depth, 4);
  define_attention(program, attention, attention.key, attention.key.index());
  program.define({{"DEPTH_QUADS", depth_quads}, {"SLICE_QUADS", slice}, {"TEAM", team}});
  program.define("UNROLL", depth_quads <= 32 ? "[[unroll]]" : "");
  program.include("attention_vector_state.comp");
}

void add_attention(const Task& task, const Node& anchor, Candidates& candidates) {
  const Attention attention(anchor, *task.graph);
  add_vector(task, attention, candidates);
  add_row_attention(task, attention, candidates);
  offer_as(task.capabilities->software, candidates,
           [&] { add_tiled_attention(task, attention, candidates); });
  add_flash(task, attention, candidates);
}

}  // namespace vkfuse
