#include "passes/editor.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace vkfuse::passes {

Editor::Editor(Graph& graph) : graph_(&graph), builder_(graph) { set_nodes(std::exchange(graph.nodes, {})); }

const Node* Editor::producer(const std::string& value, std::string_view op) const {
  const auto found = values_.find(value);
  if (found == values_.end() || !found->second.producer) return nullptr;
  const Node& node = found->second.producer->node;
  return op.empty() || node.op == op ? &node : nullptr;
}

std::vector<const Node*> Editor::readers(const std::string& value) const {
  std::vector<const Node*> nodes;
  for (const Use& use : values_.at(value).uses) {
    if (!use.reader->removed) nodes.push_back(&use.reader->node);
  }
  return nodes;
}

bool Editor::is_graph_output(const std::string& value) const { return values_.at(value).is_output; }

bool Editor::is_shared(const std::string& value) const {
  const Value& known = values_.at(value);
  return known.live_uses > 1 || known.is_output || known.is_default;
}

void Editor::sweep(const Rule& rule) {
  std::vector<Slot*> pending(order_.rbegin(), order_.rend());
  order_.clear();
  while (!pending.empty()) {
    visited_ = pending.back();
    if (!visited_->removed) rule(*this, visited_->node);
    if (built_.empty()) {
      order_.push_back(visited_);
      pending.pop_back();
    }
    pending.insert(pending.end(), built_.rbegin(), built_.rend());
    built_.clear();
  }
  std::erase_if(order_, [](const Slot* slot) { return slot->removed; });
}

Builder& Editor::build() {
  builder_.derive_from(visited_->node);
  return builder_;
}

Builder& Editor::build(const Node& like) {
  builder_.derive_from(like);
  origins_given_ = true;
  return builder_;
}

bool Editor::can_forward(const std::string& value, const std::string& with) const {
  return !is_graph_output(value) || (producer(with) && !is_graph_output(with));
}

void Editor::replace(const std::vector<Replacement>& replacements, std::string_view what) {
  report_.changes.push_back(fmt::format("{}: {}", describe(visited_->node), what));
  // The names come from nodes that are about to change.
  std::vector<Replacement> pairs = replacements;
  for (auto& [value, with] : pairs) {
    if (!values_.contains(with) || can_forward(value, with)) continue;
    with = constant(with) ? build().constant(*constant(with)) : build().add("copy", {with});
  }
  std::vector<bool> renamed;
  renamed.reserve(pairs.size());
  for (const auto& [value, with] : pairs)
    renamed.push_back(!values_.contains(with) || is_graph_output(value));
  for (Node& node : builder_.take_nodes()) built_.push_back(link(std::move(node)));

  for (const auto& [value, with] : pairs) {
    redirect(value, with);
    values_.at(with).is_output |= std::exchange(values_.at(value).is_output, false);
  }
  std::vector<Slot*> removed;
  for (const Replacement& pair : pairs) release(pair.value, removed);
  if (!std::exchange(origins_given_, false)) hand_down(removed);
  for (size_t i = 0; i < pairs.size(); ++i) {
    if (renamed[i]) take_name(pairs[i].with, pairs[i].value);
  }
  for (const Slot* slot : built_) {
    if (!slot->removed) remove_if_unused(slot->node);
  }
}

void Editor::lower_visited() {
  const Node& node = visited_->node;
  const bool lowered = builder_.add_node(node);
  std::vector<Node> pieces = builder_.take_nodes();
  if (!lowered) return;
  Names ops;
  for (Node& piece : pieces) {
    ops.push_back(piece.op);
    built_.push_back(link(std::move(piece)));
  }
  report_.changes.push_back(fmt::format("{}: became {}", describe(node), join(ops, ", ")));
  visited_->removed = true;
  std::vector<Slot*> removed;
  for (const std::string& input : node.inputs) {
    if (!input.empty() && --values_.at(input).live_uses == 0) release(input, removed);
  }
}

bool Editor::remove_if_unused(const Node& node) {
  std::vector<Slot*> removed;
  for (const std::string& output : node.outputs) release(output, removed);
  return !removed.empty();
}

void Editor::refuse(const Node& node, std::string_view why) { report_.refuse(node, why); }

Editor::Slot* Editor::link(Node node) {
  Slot* slot = &slots_.emplace_back(Slot{std::move(node)});
  for (size_t i = 0; i < slot->node.inputs.size(); ++i) {
    if (!slot->node.has_input(i)) continue;
    Value& value = values_[slot->node.inputs[i]];
    value.uses.push_back({slot, i});
    ++value.live_uses;
  }
  for (const std::string& output : slot->node.outputs) {
    if (!output.empty()) values_[output].producer = slot;
  }
  return slot;
}

void Editor::redirect(const std::string& from, const std::string& to) {
  Value& source = values_.at(from);
  Value& target = values_[to];
  for (const Use& use : std::exchange(source.uses, {})) {
    if (use.reader->removed) continue;
    use.reader->node.inputs[use.input] = to;
    target.uses.push_back(use);
  }
  target.live_uses += std::exchange(source.live_uses, 0);
}

// Removes the value if nothing needs it, and then whatever only it needed. Readers come first in `removed`.
void Editor::release(const std::string& value, std::vector<Slot*>& removed) {
  const auto needed = [&](const std::string& name) { return !name.empty() && values_.at(name).needed(); };
  Names pending{value};
  while (!pending.empty()) {
    const auto found = values_.find(pending.back());
    pending.pop_back();
    if (found == values_.end() || found->second.needed()) continue;
    Slot* slot = found->second.producer;
    if (!slot) {
      if (graph_->constants.erase(found->first) > 0) values_.erase(found);
      continue;
    }
    const Node& node = slot->node;
    if (std::any_of(node.outputs.begin(), node.outputs.end(), needed)) continue;
    slot->removed = true;
    removed.push_back(slot);
    for (const std::string& output : node.outputs) {
      values_.erase(output);
      graph_->types.erase(output);
    }
    for (const std::string& input : node.inputs) {
      if (!input.empty() && --values_.at(input).live_uses == 0) pending.push_back(input);
    }
  }
}

void Editor::take_name(const std::string& value, const std::string& name) {
  const auto rename_key = [&](auto& map) {
    if (auto entry = map.extract(value)) {
      entry.key() = name;
      map.insert(std::move(entry));
    }
  };
  const Value& known = values_.at(value);
  for (const Use& use : known.uses) {
    if (!use.reader->removed) use.reader->node.inputs[use.input] = name;
  }
  if (known.producer) {
    Node& node = known.producer->node;
    if (node.origins.empty()) node.origins = node.sources();
    std::replace(node.outputs.begin(), node.outputs.end(), value, name);
  }
  rename_key(values_);
  rename_key(graph_->types);
  rename_key(graph_->constants);
}

// The new anchor, or else the last new node, stands for all that went. The longest list is moved rather than
// copied, which keeps a long chain of rewrites linear.
void Editor::hand_down(const std::vector<Slot*>& removed) {
  if (built_.empty() || removed.empty()) return;
  Names origins;
  bool keep_fp32 = false;
  for (auto slot = removed.rbegin(); slot != removed.rend(); ++slot) {
    Node& node = (*slot)->node;
    Names more = node.origins.empty() ? node.sources() : std::exchange(node.origins, {});
    if (more.size() > origins.size()) std::swap(more, origins);
    merge_origins(origins, more);
    keep_fp32 = keep_fp32 || node.keep_fp32;
  }
  for (Slot* slot : built_) slot->node.keep_fp32 |= keep_fp32;
  const auto heir = std::find_if(built_.begin(), built_.end() - 1, [](const Slot* slot) {
    return schema_of(slot->node.op).kind == OpKind::anchor;
  });
  (*heir)->node.origins = std::move(origins);
}

std::vector<Node> Editor::take_nodes() {
  std::erase_if(graph_->constants, [&](const auto& entry) { return !values_.contains(entry.first); });
  std::vector<Node> nodes;
  nodes.reserve(order_.size());
  for (Slot* slot : order_) nodes.push_back(std::move(slot->node));
  order_.clear();
  return nodes;
}

void Editor::set_nodes(std::vector<Node> nodes) {
  slots_.clear();
  values_.clear();
  values_.reserve(2 * nodes.size());
  for (Node& node : nodes) order_.push_back(link(std::move(node)));
  for (const std::string& output : graph_->outputs) values_[output].is_output = true;
  for (const Input& input : graph_->inputs) {
    if (!input.default_value.empty()) values_[input.default_value].is_default = true;
  }
}

std::vector<Node> Editor::copy_nodes() const {
  std::vector<Node> nodes;
  nodes.reserve(order_.size());
  for (const Slot* slot : order_) nodes.push_back(slot->node);
  return nodes;
}

void merge_origins(Names& into, const Names& more) {
  // Repeats come from the pieces of one lowered node, which are never far apart.
  constexpr ptrdiff_t kWindow = 128;
  for (const std::string& label : more) {
    const auto recent = into.end() - std::min(kWindow, std::ssize(into));
    if (std::find(recent, into.end(), label) == into.end()) into.push_back(label);
  }
}

}  // namespace vkfuse::passes
