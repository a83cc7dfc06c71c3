#include "base/error.hpp"
#include "codegen/epilogue.hpp"
#include "codegen/fragments.hpp"
#include "graph/geometry.hpp"
#include "kernels/offers.hpp"
#include "kernels/prologue.hpp"

namespace vkfuse {
namespace {

struct Attention {
  Attention(const Node& attention, const Graph& graph)
      : node(&attention),
        heads(graph.shape_of(attention.inputs[0]).begin(), graph.shape_of(attention.inputs[0]).begin() + 2),
        head{"head", element_count(heads)},
        query{"query", graph.shape_of(attention.inputs[0])[2]},
        key{"key", graph.shape_of(attention.inputs[1])[2]},
        depth(graph.shape_of(attention.inputs[0])[3]),
        quad{"quad", ceil_div(graph.shape_of(attention.inputs[2])[3], 4)} {}

  const Node* node;
  Shape heads;  // batch and head
  Variable head;
  Variable query;
  Variable key;
  int64_t depth;
  Variable quad;  // of the values

  Position at(const Index& row, const Index& column) const {
    Position position = unflatten(head.index(), heads);
    position.insert(position.end(), {row, column});
    return position;
  }
  Element element(size_t input, const Index& row, const Index& column) const {
    return {node->inputs[input], at(row, column)};
  }
};

// The masks, the epilogue and the sizes, which both kernels share.
void define_common(Program& program, const Attention& attention, const Variable& key,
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

// All that the kernels in vector code share.
void define_vector_code(Program& program, const Attention& attention, int64_t slice, int64_t team) {
  const Variable d{"d", ceil_div(attention.depth, 4)};
  for (const size_t input : {0, 1}) {
    const Variable& row = input == 0 ? attention.query : attention.key;
    Element element = attention.element(input, row.index(), d.lanes());
    element.guards = {{d.lanes(), attention.depth}};
    define_load(program, input == 0 ? "load_q" : "load_k", {attention.head, row, d}, element);
  }
  define_load(program, "load_v", {attention.head, attention.key, attention.quad},
              attention.element(2, attention.key.index(), attention.quad.lanes()));
  define_common(program, attention, attention.key, attention.key.index());
  program.define({{"DEPTH_QUADS", d.count}, {"SLICE_QUADS", slice}, {"TEAM", team}});
  program.define("UNROLL", d.count <= 32 ? "[[unroll]]" : "");
  program.include("attention_vector_state.comp");
  program.include("team.comp");
}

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
              define_vector_code(program, attention, slice, team);
              program.launch("attention_vector.comp", demand.groups, demand.threads);
            });
    }
  }
}

void add_row(const Task& task, const Attention& attention, Candidates& candidates) {
  const int64_t across =
      doublings(1, 64, std::max(ceil_div(attention.depth, 4), attention.quad.count)).back();
  if (attention.query.count > kFewQueries || across * 4 < attention.depth || across < attention.quad.count)
    return;
  for (const int64_t team : doublings(2, 64, attention.key.count)) {
    for (const int64_t step : doublings(1, 8, ceil_div(attention.key.count, team))) {
      const int64_t turns = ceil_div(attention.key.count, team * step);
      const auto work = static_cast<double>(step * 50 + 2 * across);
      const Demand demand{.groups = attention.head.count * attention.query.count,
                          .threads = team * across,
                          .shared_bytes = team * (across * 32 + 4 * step * (across + 2)),
                          .bytes = static_cast<double>(attention.key.count * across * 16),
                          .registers = 32 + 4 * step,
                          .instructions = 100 + static_cast<double>(turns) * work,
                          .accesses = static_cast<double>(turns * step * 3),
                          .round_trips = static_cast<double>(2 * turns),
                          .barriers = static_cast<double>(2 * turns + 2),
                          .code = 100 + work};
      offer(candidates, task, variant_of("row", "team{} step{}", team, step), demand, [=](Program& program) {
        define_vector_code(program, attention, 1, team);
        program.define("STEP", step);
        program.launch("attention_row.comp", demand.groups, demand.threads);
      });
    }
  }
}

// Whether q, k and v all offer fragments.
bool define_fragments(Program& program, const Attention& attention) {
  const Fragment size = program.task().capabilities->matrix.value_or(Fragment{});
  const Variable query{"query", attention.query.count - size.m + 1};
  const Variable scored{"key", attention.key.count - size.n + 1};
  const Variable weighed{"key", attention.key.count - size.k + 1};
  const Variable k{"k", attention.depth / size.k};
  const Variable n{"n", attention.quad.count * 4 / size.n};
  const auto q_at = [&](const Index& i, const Index& j) {
    return attention.element(0, query.index() + i, k.index() * size.k + j);
  };
  const auto k_at = [&](const Index& i, const Index& j) {
    return attention.element(1, scored.index() + j, k.index() * size.k + i);
  };
  const auto v_at = [&](const Index& i, const Index& j) {
    return attention.element(2, weighed.index() + i, n.index() * size.n + j);
  };
  return define_fragment_load(program,
                              {"load_q", "FragmentA", {attention.head, query, k}, size.m, size.k, q_at}) &&
         define_fragment_load(program,
                              {"load_k", "FragmentB", {attention.head, scored, k}, size.k, size.n, k_at}) &&
         define_fragment_load(program,
                              {"load_v", "FragmentB", {attention.head, weighed, n}, size.k, size.n, v_at});
}

void write_matrix(Program& program, const Attention& attention, int64_t rows, int64_t chunk,
                  const Demand& demand) {
  program.use_matrices();
  define_fragments(program, attention);
  // A block of keys that is moved back may begin anywhere.
  const bool aligned = attention.key.count % 4 == 0;
  const Variable key{"key", attention.key.count - 3};
  define_common(program, attention, key, (aligned ? key.index() / 4 * 4 : key.index()) + Index::lane());
  program.define({{"DEPTH", attention.depth}, {"TILE_ROWS", rows}, {"CHUNK_BLOCKS", chunk}});
  program.launch("attention_matrix.comp", demand.groups, demand.threads);
}

Demand matrix_demand(const Attention& attention, int64_t rows, int64_t chunk, int64_t threads) {
  const int64_t chunks = ceil_div(attention.key.count, 16 * chunk);
  const int64_t width = attention.depth + 4 * attention.quad.count;
  const int64_t items = ceil_div(4 * chunk * rows, threads);
  return {.groups = attention.head.count * ceil_div(attention.query.count, rows),
          .threads = threads,
          .shared_bytes = rows * ((4 * chunk + 2) * 24 + (attention.quad.count + 2) * 16) + 4 * threads,
          .bytes = static_cast<double>(attention.key.count * width * 2),
          .matrix_macs = static_cast<double>(rows * chunks * chunk * 16 * width),
          .registers = 40 + rows * attention.depth / 64 + 4 * std::max(items, chunk),
          .instructions = static_cast<double>(100 + chunks * (60 + 45 * items + 8 * chunk)),
          .accesses = static_cast<double>(
              chunks * (2 * items + threads / rows + ceil_div(6 * chunk * width, threads))),
          .round_trips = 2.5 * static_cast<double>(chunks)};
}

void add_matrix(const Task& task, const Attention& attention, Candidates& candidates) {
  const int64_t width = task.graph->shape_of(attention.node->inputs[2])[3];
  if (attention.depth % 16 != 0 || width % 16 != 0 || attention.query.count < 16 || attention.key.count < 16)
    return;
  if (Program trial(task); !define_fragments(trial, attention)) return;
  const int64_t blocks = ceil_div(attention.key.count, 16);
  for (const int64_t rows : doublings(16, std::min<int64_t>(64, attention.query.count))) {
    for (const int64_t most : doublings(4, 16, blocks)) {
      const int64_t chunk = ceil_div(blocks, ceil_div(blocks, most));
      for (const int64_t subgroups : {4, 8}) {
        const Demand demand =
            matrix_demand(attention, rows, chunk, subgroups * task.capabilities->subgroup_size);
        if (demand.threads % rows != 0) continue;
        offer(candidates, task, variant_of("flash", "{}x{} subgroups{}", rows, 16 * chunk, subgroups), demand,
              [=](Program& program) { write_matrix(program, attention, rows, chunk, demand); });
      }
    }
  }
}

}  // namespace

void add_attention(const Task& task, const Node& anchor, Candidates& candidates) {
  const Attention attention(anchor, *task.graph);
  add_vector(task, attention, candidates);
  add_row(task, attention, candidates);
  if (task.halves && task.capabilities->matrix) add_matrix(task, attention, candidates);
}

}  // namespace vkfuse
