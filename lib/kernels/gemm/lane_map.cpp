#include "kernels/gemm/lane_map.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <numeric>
#include <set>

namespace vkfuse {
namespace {

struct Cell {
  int64_t row;
  int64_t column;

  bool operator==(const Cell&) const = default;
};
using Lanes = std::vector<std::vector<Cell>>;

// What each lane holds of a fragment that is `width` wide, or of its transpose.
Lanes cells_of(const std::vector<uint32_t>& held, size_t lanes, int64_t width, bool transposed) {
  Lanes cells(lanes);
  for (size_t i = 0; i < held.size(); ++i) {
    const Cell cell{held[i] / width, held[i] % width};
    cells[i / (held.size() / lanes)].push_back(transposed ? Cell{cell.column, cell.row} : cell);
  }
  return cells;
}

// The values as `variable / a % b * c`, if they have that form.
std::optional<Index> formula_for(const Ints& values, const std::string& variable) {
  const auto count = static_cast<int64_t>(values.size());
  const Index index = Index::variable(variable, count);
  for (int64_t a = 1; a <= count; a *= 2) {
    for (int64_t b = 1; a * b <= count; b *= 2) {
      const Index formula = index / a % b * values[a % count];
      int64_t at = 0;
      while (at < count && formula.evaluate(variable, at) == values[at]) ++at;
      if (at == count) return formula;
    }
  }
  return std::nullopt;
}

// A table by lane and run as the sum of a formula for each.
std::optional<Index> formula_for(const std::vector<Ints>& table) {
  Ints of_lanes;
  for (const Ints& lane : table) {
    of_lanes.push_back(lane[0]);
    for (size_t i = 0; i < lane.size(); ++i) {
      if (lane[i] != lane[0] + table[0][i]) return std::nullopt;
    }
  }
  const std::optional<Index> lane = formula_for(of_lanes, "lane");
  const std::optional<Index> run = formula_for(table[0], "i");
  if (!lane || !run) return std::nullopt;
  return *lane + *run;
}

// The columns of each run of a lane. Empty if a run leaves its row.
std::vector<Ints> columns_of(const std::vector<Cell>& lane, const Runs& runs) {
  std::vector<Ints> columns(runs.count);
  for (int64_t at = 0; at < runs.count * runs.length; ++at) {
    const Cell& cell = lane[runs.elements[at]];
    if (cell.row != lane[runs.elements[at - at % runs.length]].row) return {};
    columns[at / runs.length].push_back(cell.column);
  }
  return columns;
}

std::optional<Runs> runs_of(const Lanes& lanes, int64_t length, int64_t width) {
  const auto held = static_cast<int64_t>(lanes[0].size());
  if (held == 0 || held % length != 0) return std::nullopt;
  Runs runs{length, held / length, Ints(held)};
  std::iota(runs.elements.begin(), runs.elements.end(), 0);
  std::stable_sort(runs.elements.begin(), runs.elements.end(),
                   [&](int64_t a, int64_t b) { return lanes[0][a].row < lanes[0][b].row; });
  std::set<Ints> kinds;
  for (const std::vector<Cell>& lane : lanes) {
    const std::vector<Ints> columns = columns_of(lane, runs);
    if (columns.empty()) return std::nullopt;
    kinds.insert(columns.begin(), columns.end());
  }
  // The runs must cut every row in the same way.
  if (static_cast<int64_t>(kinds.size()) * length != width) return std::nullopt;
  runs.order.assign(width, -1);
  int64_t next = 0;
  for (const Ints& kind : kinds) {
    for (const int64_t column : kind) runs.order[column] = next++;
  }
  if (std::count(runs.order.begin(), runs.order.end(), -1) > 0) return std::nullopt;

  std::vector<Ints> rows(lanes.size());
  std::vector<Ints> places(lanes.size());
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    for (int64_t i = 0; i < runs.count; ++i) {
      const Cell& first = lanes[lane][runs.elements[i * length]];
      rows[lane].push_back(first.row);
      places[lane].push_back(runs.order[first.column] / length);
    }
  }
  const std::optional<Index> row = formula_for(rows);
  const std::optional<Index> place = formula_for(places);
  if (!row || !place) return std::nullopt;
  runs.row = *row;
  runs.place = *place;
  return runs;
}

// Fills in `held_rows` and `peers`, and says whether they describe all the lanes that hold a row.
bool find_peers(Runs& runs, int64_t lanes, int64_t rows) {
  const auto row_of = [&](int64_t lane, int64_t run) {
    return runs.row.with("i", run).evaluate("lane", lane);
  };
  std::set<int64_t> held;
  for (int64_t run = 0; run < runs.count; ++run) held.insert(row_of(0, run));
  runs.held_rows = std::ssize(held);
  for (int64_t bit = 1; bit < lanes; bit *= 2) runs.peers |= row_of(bit, 0) == row_of(0, 0) ? bit : 0;
  return runs.count % runs.held_rows == 0 &&
         lanes * runs.held_rows == rows << std::popcount(static_cast<uint64_t>(runs.peers));
}

void define_runs(Program& program, const std::string& prefix, const Runs& runs) {
  const auto of_run = [](const Index& index) {
    return "(" + index.with("i", Index::variable("(i)", 256)).glsl() + ")";
  };
  program.define(prefix + "_RUNS", runs.count);
  program.define(prefix + "_ROW(i)", of_run(runs.row));
  program.define(prefix + "_BELOW(i)", of_run(runs.row.with("lane", 0)));
  program.define(prefix + "_PLACE(i)", of_run(runs.place));
  program.define(prefix + "_ORDER", order_table(runs.order));
  program.add_code(
      fmt::format("const int {}_ELEMENTS[] = int[]({});", prefix, fmt::join(runs.elements, ", ")));
}

std::optional<LaneMap> oriented(const Fragment& fragment, size_t lanes, bool transposed, int64_t unit) {
  const auto& [a, b, sum] = fragment.held;
  // A sum that two lanes held would be stored twice.
  if (sum.size() != size_t{fragment.m} * fragment.n) return std::nullopt;
  const Lanes of_a = cells_of(a, lanes, fragment.k, false);
  const Lanes of_b = cells_of(b, lanes, fragment.n, true);
  LaneMap map{transposed, transposed ? fragment.n : fragment.m, transposed ? fragment.m : fragment.n,
              fragment.k, unit};
  const std::optional<Runs> sums = runs_of(cells_of(sum, lanes, fragment.n, transposed), 4, map.columns);
  std::optional<Runs> x = runs_of(transposed ? of_b : of_a, unit, map.depth);
  if (!x) x = runs_of(transposed ? of_b : of_a, 1, map.depth);
  const Lanes& weights = transposed ? of_a : of_b;
  if (!sums || !x || weights[0].empty() || weights[0].size() % 8 != 0) return std::nullopt;
  map.x = *x;
  map.sums = *sums;
  map.w = runs_of(weights, x->length, map.depth);
  if (map.w && map.w->order != x->order) map.w.reset();
  map.shares_rows = find_peers(map.x, static_cast<int64_t>(lanes), map.rows) &&
                    find_peers(map.sums, static_cast<int64_t>(lanes), map.rows);
  std::span distinct(weights);
  while (distinct.size() > 1 &&
         std::ranges::equal(distinct.first(distinct.size() / 2), distinct.last(distinct.size() / 2)))
    distinct = distinct.first(distinct.size() / 2);
  map.weight_lanes = std::ssize(distinct);
  for (size_t word = 0; word < weights[0].size(); word += 8) {
    for (const std::vector<Cell>& lane : distinct) {
      for (size_t i = word; i < word + 8; ++i)
        map.weights.emplace_back(sums->order[lane[i].row], x->order[lane[i].column]);
    }
  }
  return map;
}

// Each family asks again for each step, so it remembers its last answer.
std::optional<LaneMap> best_oriented(const Fragment& fragment, size_t lanes, int64_t unit) {
  static std::mutex mutex;
  static std::map<std::pair<size_t, int64_t>, std::pair<Fragment, std::optional<LaneMap>>> answers;
  const std::scoped_lock lock(mutex);
  auto& [known, map] = answers[{lanes, unit}];
  if (known == fragment) return map;
  map = oriented(fragment, lanes, false, unit);
  if (!map || map->x.length != unit) {
    if (auto turned = oriented(fragment, lanes, true, unit)) map = std::move(turned);
  }
  known = fragment;
  return map;
}

}  // namespace

LaneMap LaneMap::in_device_order() const {
  LaneMap map = *this;
  for (auto& [column, k] : map.weights) k = std::ranges::find(x.order, k) - x.order.begin();
  return map;
}

std::string order_table(const Ints& order) {
  uint64_t table = 0;
  for (size_t at = 0; at < 16; ++at) table |= (at - at % order.size() + order[at % order.size()]) << 4 * at;
  return fmt::format("uvec2({:#x}u, {:#x}u)", table & UINT32_MAX, table >> 32U);
}

void define_lanes(Program& program, const LaneMap& map) {
  program.use_matrices(map.is_of_bytes());
  define_runs(program, "X", map.x);
  define_runs(program, "SUM", map.sums);
  if (map.w) define_runs(program, "W", *map.w);
  program.define({{"TRANSPOSED", map.transposed},
                  {"X_ROWS", map.rows},
                  {"X_RUN", map.x.length},
                  {"X_UNIT", map.unit},
                  {"W_COLUMNS", map.columns},
                  {"W_WORDS", map.weight_words()},
                  {"X_HELD_ROWS", map.x.held_rows},
                  {"HELD_ROWS", map.sums.held_rows},
                  {"X_PEERS", map.x.peers},
                  {"SUM_PEERS", map.sums.peers}});
  program.include("lane_fragments.comp");
}

std::optional<LaneMap> lane_map(const Capabilities& capabilities, bool of_bytes) {
  const std::optional<Fragment>& fragment = of_bytes ? capabilities.byte_matrix : capabilities.matrix;
  if (!capabilities.matrix || !fragment) return std::nullopt;
  std::optional<LaneMap> plain = best_oriented(*fragment, capabilities.subgroup_size, of_bytes ? 8 : 4);
  if (!plain) return plain;
  plain->shares_rows = plain->shares_rows && capabilities.subgroup_shuffle;
  plain->operand_registers = capabilities.machine().operand_registers;
  plain->prefetches = capabilities.machine().prefetches();
  plain->sum_registers = capabilities.machine().sum_registers;
  return plain;
}

}  // namespace vkfuse
