// arg_top_k.

#include <bit>

#include "codegen/epilogue.hpp"
#include "codegen/expression.hpp"
#include "graph/geometry.hpp"
#include "kernels/offers.hpp"

namespace vkfuse {
namespace {

// The parameters of shaders/rows/rank.comp.
struct RankTile {
  int64_t threads;
  int64_t fan;

  Variant variant() const { return variant_of("rank", "threads{} fan{}", threads, fan); }
};

struct Ranking {
  const Node* node;
  size_t axis;
  Shape rows;  // the shape, with 1 for that axis
  int64_t length;
  int64_t k;

  // Of one row, in the lists that stand for `span` elements each.
  int64_t entries(int64_t span) const { return ceil_div(length, span) * std::min(span, k); }

  Ints rounds(const RankTile& tile) const {
    Ints groups{element_count(rows) * ceil_div(length, tile.threads)};
    for (int64_t span = tile.threads; span < length; span *= tile.fan)
      groups.push_back(ceil_div(element_count(rows) * entries(span), tile.threads));
    return groups;
  }

  Demand demand(const RankTile& tile) const {
    const Ints groups = rounds(tile);
    const int64_t searches =
        (std::ssize(groups) - 1) * tile.fan * static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(k)));
    const int64_t counted = std::min(length, tile.threads);
    return {.groups = groups[0],
            .threads = tile.threads,
            .shared_bytes = 8 * tile.threads,
            .instructions = static_cast<double>(40 + 8 * counted + 12 * searches),
            .accesses = static_cast<double>(counted + searches),
            .round_trips = 1 + static_cast<double>(searches) / 16,
            .barriers = 1,
            .rounds = std::ssize(groups),
            .code = 200};
  }

  void write(Program& program, const RankTile& tile) const {
    const Variable row{"row", element_count(rows)};
    const auto position_at = [&](const Variable& place) {
      Position position = unflatten(row.index(), rows);
      position[axis] = place.index();
      return position;
    };
    const Variable index{"index", length};
    Function key(program);
    key.line(fmt::format("return {}{}({});", node->int_attr("largest", 1) != 0 ? "~" : "",
                         function_for("key", program.graph().type_of(node->inputs[0]).dtype),
                         key.read(node->inputs[0], position_at(index))));
    key.finish(fmt::format("uvec2 load_key({})", parameters({row, index})));
    const Variable rank{"rank", k};
    define_epilogue(program, {{row, rank}, position_at(rank), std::nullopt, node->outputs[0]});
    int64_t room = 0;
    for (int64_t span = tile.threads; span < length; span *= tile.fan) room = std::max(room, entries(span));
    if (room > 0) program.add_scratch(2 * row.count * room);
    program.define({{"ROWS", row.count}, {"LENGTH", length}, {"K", k}, {"FAN", tile.fan}, {"ROOM", room}});
    program.launch("rank.comp", rounds(tile), tile.threads);
  }
};

}  // namespace

void add_rank(const Task& task, const Node& anchor, Candidates& candidates) {
  const size_t axis = reduced_axes(NodeView(anchor, *task.graph))[0];
  Shape rows = task.graph->shape_of(anchor.inputs[0]);
  const int64_t length = std::exchange(rows[axis], 1);
  Offers<Ranking, RankTile> offers(
      {&anchor, axis, rows, length, task.graph->shape_of(anchor.outputs[0])[axis]}, task);
  for (const int64_t threads : doublings(32, 1024, length)) {
    for (const int64_t fan : doublings(4, 32, ceil_div(length, threads))) offers.consider({threads, fan});
  }
  offers.add_to(candidates);
}

}  // namespace vkfuse
