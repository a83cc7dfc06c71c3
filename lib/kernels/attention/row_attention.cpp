// Attention of a few queries.

#include "kernels/attention/attention.hpp"
#include "kernels/prologue.hpp"

namespace vkfuse {
namespace {

constexpr int64_t kLeastKeysOfAPart = 32;
constexpr int64_t kMostParts = 160;
constexpr int64_t kMostRowQueries = 16;
constexpr int64_t kMostSharers = 8;

// The parameters of shaders/attention/attention_row.comp.
struct RowTile {
  int64_t team;
  int64_t step;
  int64_t sharers;
  int64_t parts;

  Variant variant() const {
    return in_parts(variant_of("row", "team{} step{} sharers{}", team, step, sharers), parts);
  }
};

struct RowAttention {
  Attention attention;
  int64_t across;

  int64_t rows() const { return attention.head.count * attention.query.count; }
  int64_t turns(const RowTile& tile) const {
    return ceil_div(attention.key.count, tile.parts * tile.team * tile.step);
  }

  Demand demand(const RowTile& tile) const {
    const int64_t items = tile.sharers * tile.step;
    const int64_t work = 30 * tile.step + 20 * items + (20 + 2 * across) * ceil_div(items, across);
    const int64_t ending = 100 + tile.sharers * (60 + 8 * tile.team) + 30 * (tile.parts / tile.team);
    return {.groups = rows() / tile.sharers * tile.parts,
            .threads = tile.team * across,
            .shared_bytes = tile.team * (tile.sharers * (across * 16 + 8) + 4 * items * (across + 2)),
            .bytes = real(attention.key.count / tile.parts * across * 32),
            .registers = 32 + 8 * tile.step + 10 * tile.sharers,
            .instructions = real(ending + turns(tile) * work),
            .accesses = real(turns(tile) * (5 * tile.step + items + across / 2) + 12 * tile.sharers),
            .round_trips = real(2 * turns(tile)) + real((tile.parts - 1) / (8 * tile.team)),
            .barriers = real(2 * turns(tile) + 2),
            .rounds = tile.parts > 1 ? 2 : 1,
            .code = real(ending + work)};
  }

  void write(Program& program, const RowTile& tile) const {
    define_teams(program, attention, 1, tile.team);
    program.define({{"STEP", tile.step},
                    {"SHARERS", tile.sharers},
                    {"PARTS", tile.parts},
                    {"PART_KEYS", turns(tile) * tile.team * tile.step},
                    {"ROWS", rows()}});
    Ints rounds{demand(tile).groups};
    if (tile.parts > 1) {
      program.add_scratch(2 * rows() * tile.parts * across);
      rounds.push_back(rows());
    }
    program.launch("attention_row.comp", rounds, demand(tile).threads);
  }
};

// Such that each part is whole turns.
Ints counts_of_parts(int64_t keys, int64_t turn) {
  Ints counts;
  for (int64_t turns = 1; counts.empty() || counts.back() > 1; turns += turns / 2 + turns % 2) {
    const int64_t parts = ceil_div(keys, turns * turn);
    const bool pays = parts == 1 || (turns * turn >= kLeastKeysOfAPart && parts <= kMostParts);
    if (pays && (counts.empty() || parts < counts.back())) counts.push_back(parts);
  }
  return counts;
}

// How many neighbouring heads read the same keys and values, as the index arithmetic shows.
int64_t grouped_heads(const Task& task, const Attention& attention) {
  for (int64_t count = kMostSharers; count > 1; --count) {
    if (attention.heads[1] % count != 0) continue;
    const Variable sharer{"sharer", count};
    Program trial(task);
    Function function(trial);
    for (const size_t input : {1, 2}) {
      Position position = unflatten(
          Index::variable("head", attention.head.count / count) * count + sharer.index(), attention.heads);
      position.insert(position.end(), {attention.key.index(), 0});
      function.read(attention.node->inputs[input], position);
    }
    if (!function.mentions(sharer)) return count;
  }
  return 1;
}

}  // namespace

void add_row_attention(const Task& task, const Attention& attention, Candidates& candidates) {
  const int64_t across =
      doublings(1, 64, std::max(ceil_div(attention.depth, 4), attention.quad.count)).back();
  if (attention.query.count > kMostRowQueries || across * 4 < attention.depth ||
      across < attention.quad.count)
    return;
  const int64_t alike = grouped_heads(task, attention) * attention.query.count;
  const int64_t keys = attention.key.count;
  Offers<RowAttention, RowTile> offers({attention, across}, task);
  for (int64_t sharers = 1; sharers <= std::min(alike, kMostSharers); ++sharers) {
    if (alike % sharers != 0) continue;
    for (const int64_t team : doublings(2, 64, keys)) {
      for (const int64_t step : doublings(1, 8, ceil_div(keys, team))) {
        for (const int64_t parts : counts_of_parts(keys, team * step))
          offers.consider({team, step, sharers, parts});
      }
    }
  }
  offers.add_to(candidates);
}

}  // namespace vkfuse
