// Forms groups: an anchor with the elementwise work that follows it, or elementwise work alone.
//
// Operations are placed in dependency order. Each group has a time, later than that of every group it reads.
// An operation may join a group only if the group can still run before its own first reader, which rules out
// cycles without a search.

#include <algorithm>
#include <limits>
#include <unordered_set>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "graph/whole_numbers.hpp"
#include "passes/dataflow.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

constexpr size_t kNone = Dataflow::kNone;
constexpr size_t kMostMembers = 64;
constexpr size_t kMostLoads = 12;
// Each one can multiply the size of the index arithmetic after it.
constexpr ptrdiff_t kMostReshapes = 3;

using Numbers = std::vector<size_t>;
using Operation = Dataflow::Operation;

bool contains(const Numbers& list, size_t item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

struct Group {
  Numbers members;  // operations, in dependency order
  size_t time = 0;
  size_t first_reader = std::numeric_limits<size_t>::max();  // a time
  size_t depth = 0;                                          // anchors on the longest path that ends here
};

class Fuser {
 public:
  Fuser(Dataflow flow, PassReport& report)
      : flow_(std::move(flow)),
        group_of_(flow_.operations.size()),
        frame_of_(group_of_.size(), kNone),
        report_(&report) {
    for (size_t index = 0; index < group_of_.size(); ++index) place(index);
  }

  std::vector<Node> take_nodes();

 private:
  const Operation& at(size_t index) const { return flow_.operations[index]; }
  const Operation& leader(size_t group) const { return at(groups_[group].members[0]); }
  const Shape& shape_of(const Operation& operation) const {
    return flow_.values[operation.results[0]].type->shape;
  }
  size_t source_of(size_t value) const {
    const size_t producer = flow_.values[value].producer;
    return producer == kNone ? kNone : group_of_[producer];
  }

  Numbers candidates(const Operation& operation) const;
  size_t earliest_time(const Operation& operation, const Numbers& joined) const;
  bool touches_float64(const Operation& operation) const;
  size_t count_loads(const Numbers& members) const;
  bool is_private(size_t group, const Operation& reader) const;
  bool only_widens(const Operation& operation, int most_steps = 3) const;
  std::string_view obstacle(size_t index, size_t group, const Numbers& joined) const;
  void place(size_t index);
  void join_groups(size_t index, const Numbers& joined);
  Node make_group(const Numbers& members);

  Dataflow flow_;
  std::vector<Group> groups_;
  Numbers group_of_;  // by operation
  Numbers frame_of_;  // by operation: the last view between its group's anchor and its result
  PassReport* report_;
};

// The groups that the operation reads and might join: those with an anchor first, the deepest leading.
Numbers Fuser::candidates(const Operation& operation) const {
  const bool passes_through = operation.node.op == "reshape" || operation.node.op == "transpose";
  Numbers found;
  if (operation.kind != OpKind::elementwise && !passes_through) return found;
  for (const size_t operand : operation.operands) {
    const size_t group = source_of(operand);
    if (group == kNone || contains(found, group)) continue;
    const OpKind kind = leader(group).kind;
    if (kind == OpKind::anchor || (kind == OpKind::elementwise && !passes_through)) found.push_back(group);
  }
  const auto rank = [&](size_t group) {
    return std::tuple(leader(group).kind == OpKind::anchor, groups_[group].depth, groups_[group].time);
  };
  std::sort(found.begin(), found.end(), [&](size_t a, size_t b) { return rank(a) > rank(b); });
  return found;
}

size_t Fuser::earliest_time(const Operation& operation, const Numbers& joined) const {
  size_t time = 0;
  for (const size_t operand : operation.operands) {
    const size_t group = source_of(operand);
    if (group != kNone) time = std::max(time, groups_[group].time + (contains(joined, group) ? 0 : 1));
  }
  return time;
}

bool Fuser::touches_float64(const Operation& operation) const {
  const auto is_float64 = [&](size_t value) { return flow_.values[value].type->dtype == DType::float64; };
  return std::any_of(operation.operands.begin(), operation.operands.end(), is_float64) ||
         std::any_of(operation.results.begin(), operation.results.end(), is_float64);
}

size_t Fuser::count_loads(const Numbers& members) const {
  Numbers loads;
  for (const size_t member : members) {
    for (const size_t operand : at(member).operands) {
      const Dataflow::Value& value = flow_.values[operand];
      if (value.producer != kNone && std::binary_search(members.begin(), members.end(), value.producer))
        continue;
      if (!contains(loads, operand) && value.type->count() != 1) loads.push_back(operand);
    }
  }
  return loads.size();
}

// Whether nothing but the group itself and `reader` needs any of its results.
bool Fuser::is_private(size_t group, const Operation& reader) const {
  const auto reads = [&](const Operation& operation) {
    return std::count_if(operation.operands.begin(), operation.operands.end(),
                         [&](size_t operand) { return source_of(operand) == group; });
  };
  size_t inside = reads(reader);
  size_t uses = 0;
  for (const size_t member : groups_[group].members) {
    inside += reads(at(member));
    uses += std::max<size_t>(flow_.values[at(member).results[0]].uses, 1);
  }
  return inside == uses;
}

// Whether its result is many bytes as floats, at most shifted and scaled. Each reader can do that for itself.
bool Fuser::only_widens(const Operation& operation, int most_steps) const {
  if (most_steps == 0 || !is_among(operation.node.op, {"copy", "sub", "mul"})) return false;
  const Dataflow::Value& from = flow_.values[operation.operands[0]];
  if (operation.node.op == "copy")
    return is_worth_keeping_in_bytes(*from.type) && is_float(flow_.values[operation.results[0]].type->dtype);
  return flow_.values[operation.operands[1]].type->count() == 1 && from.producer != kNone &&
         only_widens(at(from.producer), most_steps - 1);
}

// The one test of legality: why the operation may not join `group`, besides those it has `joined`.
std::string_view Fuser::obstacle(size_t index, size_t group, const Numbers& joined) const {
  static const Names without_epilogue = {"scatter_nd", "grid_sample"};
  const Operation& operation = at(index);
  const Operation& first = leader(group);
  const bool anchored = first.kind == OpKind::anchor;
  if (!joined.empty() && leader(joined[0]).kind == OpKind::anchor) {
    return anchored ? "it joined the kernel of its other operand, which runs later"
                    : "it joined the kernel of its other operand, which cannot take that work too";
  }
  if (first.node.outputs.size() > 1 ||
      std::count(without_epilogue.begin(), without_epilogue.end(), first.node.op) > 0) {
    return "that operator takes no epilogue";
  }
  if (touches_float64(operation) || touches_float64(first)) return "float64 work runs alone, on the CPU";
  if (operation.node.keep_fp32 != first.node.keep_fp32) return "only one of them is kept in fp32";

  std::optional<size_t> frame;
  for (const size_t operand : operation.operands) {
    if (source_of(operand) != group || operation.kind == OpKind::view) continue;
    const Dataflow::Value& value = flow_.values[operand];
    if (value.type->shape != shape_of(operation) && (anchored || !is_private(group, operation))) {
      return "it broadcasts that result to a larger shape";
    }
    if (frame.value_or(frame_of_[value.producer]) != frame_of_[value.producer]) {
      return "it reads that result through two different views";
    }
    frame = frame_of_[value.producer];
  }
  if (earliest_time(operation, {group}) >= groups_[group].first_reader) {
    return "another operand is not ready until that result has been read";
  }

  Numbers members = groups_[group].members;
  for (const size_t other : joined)
    members.insert(members.end(), groups_[other].members.begin(), groups_[other].members.end());
  if (!joined.empty()) std::sort(members.begin(), members.end());
  members.push_back(index);
  if (members.size() > kMostMembers) return "the group would have too many nodes";
  const auto reshapes = [&](size_t member) { return at(member).node.op == "reshape"; };
  if (std::count_if(members.begin(), members.end(), reshapes) > kMostReshapes)
    return "the group would have too many reshapes";
  return count_loads(members) > kMostLoads ? "the group would read too many tensors" : "";
}

void Fuser::place(size_t index) {
  const Operation& operation = at(index);
  Numbers joined;
  for (const size_t group : candidates(operation)) {
    const std::string_view why = obstacle(index, group, joined);
    if (why.empty()) {
      joined.push_back(group);
    } else if (operation.kind == OpKind::elementwise) {
      report_->refuse(operation.node,
                      fmt::format("not fused with {}: {}", describe(leader(group).node), why));
    }
  }
  if (joined.empty()) {
    // The gaps leave every later operation room to delay a group by one.
    joined.push_back(groups_.size());
    groups_.push_back({.time = (index + 1) * (group_of_.size() + 1)});
  }
  join_groups(index, joined);
}

void Fuser::join_groups(size_t index, const Numbers& joined) {
  const Operation& operation = at(index);
  Group& group = groups_[joined[0]];
  group.time = std::max(group.time, earliest_time(operation, joined));
  for (size_t i = 1; i < joined.size(); ++i) {
    const Group other = std::exchange(groups_[joined[i]], {});
    for (const size_t member : other.members) group_of_[member] = joined[0];
    group.members.insert(group.members.end(), other.members.begin(), other.members.end());
    std::sort(group.members.begin(), group.members.end());
    group.first_reader = std::min(group.first_reader, other.first_reader);
    group.depth = std::max(group.depth, other.depth);
  }
  group.members.push_back(index);
  group_of_[index] = joined[0];
  for (const size_t operand : operation.operands) {
    const size_t source = source_of(operand);
    if (source == joined[0]) {
      frame_of_[index] = operation.kind == OpKind::view ? index : frame_of_[flow_.values[operand].producer];
    } else if (source != kNone) {
      groups_[source].first_reader = std::min(groups_[source].first_reader, group.time);
      group.depth = std::max(group.depth, groups_[source].depth + (operation.kind == OpKind::anchor ? 1 : 0));
    }
  }
}

Node Fuser::make_group(const Numbers& members) {
  Node group{.op = "fused", .keep_fp32 = at(members[0]).node.keep_fp32};
  Numbers read;
  for (const size_t member : members)
    read.insert(read.end(), at(member).operands.begin(), at(member).operands.end());
  std::unordered_set<std::string> known{""};
  Names ops;
  for (const size_t member : members) {
    Node& node = flow_.operations[member].node;
    for (const std::string& input : node.inputs) {
      if (known.insert(input).second) group.inputs.push_back(input);
    }
    known.insert(node.outputs[0]);
    const size_t result = at(member).results[0];
    const auto inside = static_cast<size_t>(std::count(read.begin(), read.end(), result));
    if (inside == 0 || flow_.values[result].uses > inside) group.outputs.push_back(node.outputs[0]);
    merge_origins(group.origins, node.sources());
    ops.push_back(node.op);
    group.body.push_back(std::move(node));
  }
  report_->changes.push_back(fmt::format("{}: {}", describe(group), join(ops, " + ")));
  return group;
}

std::vector<Node> Fuser::take_nodes() {
  std::stable_sort(groups_.begin(), groups_.end(),
                   [](const Group& a, const Group& b) { return a.time < b.time; });
  std::vector<Node> nodes;
  std::vector<bool> leads_to_work(group_of_.size());
  for (const Group& group : groups_) {
    // Views and widenings joined in the hope that elementwise work would follow. Where none did, they leave
    // again.
    for (auto member = group.members.rbegin(); member != group.members.rend(); ++member) {
      const bool widens = only_widens(at(*member)) && !flow_.values[at(*member).results[0]].is_output;
      if ((at(*member).kind == OpKind::view || widens) && !leads_to_work[*member]) continue;
      leads_to_work[*member] = true;
      for (const size_t operand : at(*member).operands) {
        if (source_of(operand) == group_of_[*member]) leads_to_work[flow_.values[operand].producer] = true;
      }
    }
    Numbers kept;
    Numbers alone;
    for (const size_t member : group.members) (leads_to_work[member] ? kept : alone).push_back(member);
    if (kept.size() > 1) nodes.push_back(make_group(kept));
    for (const size_t member : kept.size() > 1 ? alone : group.members) {
      nodes.push_back(std::move(flow_.operations[member].node));
    }
  }
  return nodes;
}

}  // namespace

void fuse(Editor& editor) {
  editor.set_nodes(Fuser(make_dataflow(editor.take_nodes(), editor.graph()), editor.report()).take_nodes());
}

}  // namespace vkfuse::passes
