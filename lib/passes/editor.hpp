#pragma once

#include <deque>
#include <functional>

#include "graph/builder.hpp"
#include "passes/pipeline.hpp"

namespace vkfuse::passes {

// Holds a graph's nodes while passes rewrite them, and knows who produces and who reads each value, so that a
// rewrite costs no more than the nodes it touches. It keeps these promises for every pass:
//  - A name never changes its meaning: a newly built value takes the name of the one it replaces.
//  - Nodes and constants that lose their last reader go at once, which frees replaced weights early.
//  - New nodes inherit the origins and `keep_fp32` of the nodes that go.
class Editor {
 public:
  using Rule = std::function<void(Editor&, const Node&)>;
  struct Replacement {
    std::string value;
    std::string with;  // of the same type
  };

  explicit Editor(Graph& graph);

  const Graph& graph() const { return *graph_; }
  const TensorType& type(const std::string& value) const { return graph_->type_of(value); }
  const Shape& shape(const std::string& value) const { return type(value).shape; }
  const Tensor* constant(const std::string& value) const { return graph_->constant(value); }
  NodeView view(const Node& node) const { return {node, *graph_}; }

  // Null for an input or a constant, and for a node of another op if one is named.
  const Node* producer(const std::string& value, std::string_view op = {}) const;
  // A node appears once for each time it reads the value.
  std::vector<const Node*> readers(const std::string& value) const;
  size_t use_count(const std::string& value) const { return values_.at(value).live_uses; }
  bool is_graph_output(const std::string& value) const;
  // Whether anything but one input of one node needs the value.
  bool is_shared(const std::string& value) const;

  // Shows `rule` every node in dependency order, those that it builds included.
  void sweep(const Rule& rule);

  // Makes nodes that go in front of the one being visited, at the next `replace`.
  Builder& build();
  // The same, for nodes that each stand for one that goes, and keep their own origins.
  Builder& build(const Node& like);
  // `what` is the line for the report.
  void replace(const std::vector<Replacement>& replacements, std::string_view what);
  void replace(const Node& node, const std::string& with, std::string_view what) {
    replace({{node.outputs[0], with}}, what);
  }
  // Whether an existing value can stand for another without a copy. A graph output must keep its name, which
  // an input or another output cannot take.
  bool can_forward(const std::string& value, const std::string& with) const;
  // Replaces the node being visited with primitive ones, unless it is primitive.
  void lower_visited();
  // Returns whether it was unused.
  bool remove_if_unused(const Node& node);
  void refuse(const Node& node, std::string_view why);

  // For passes that work on the whole list.
  std::vector<Node> take_nodes();
  void set_nodes(std::vector<Node> nodes);
  std::vector<Node> copy_nodes() const;
  size_t node_count() const { return order_.size(); }

  PassReport& report() { return report_; }

 private:
  struct Slot {
    Node node;
    bool removed = false;
  };
  struct Use {
    Slot* reader;  // may have been removed
    size_t input;
  };
  struct Value {
    Slot* producer = nullptr;
    std::vector<Use> uses;
    size_t live_uses = 0;
    bool is_output = false;
    bool is_default = false;  // of a graph input

    bool needed() const { return live_uses > 0 || is_output || is_default; }
  };

  Slot* link(Node node);
  void redirect(const std::string& from, const std::string& to);
  void release(const std::string& value, std::vector<Slot*>& removed);
  void take_name(const std::string& value, const std::string& name);
  void hand_down(const std::vector<Slot*>& removed);

  Graph* graph_;
  Builder builder_;
  std::deque<Slot> slots_;
  std::vector<Slot*> order_;
  std::unordered_map<std::string, Value> values_;
  Slot* visited_ = nullptr;
  std::vector<Slot*> built_;    // while visiting it
  bool origins_given_ = false;  // to the nodes of the next `replace`
  PassReport report_;
};

// Appends the labels that are not there yet.
void merge_origins(Names& into, const Names& more);

}  // namespace vkfuse::passes
