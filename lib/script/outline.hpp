#pragma once

#include <map>
#include <optional>
#include <unordered_set>

#include "graph/graph.hpp"

// A graph whose course or sizes depend on its data, cut into stages that each have foreseeable shapes.

namespace vkfuse {

// Whether any node must wait for data before its shapes are known.
bool needs_script(const Graph& graph);

// Nodes that run together, in order. What follows from shapes and constants is repeated in each stage that
// needs it, so that a compilation sees it as arithmetic on its own sizes.
struct ScriptStage {
  bool on_device = false;
  std::vector<size_t> nodes;
  Names reads;    // from other stages, and the graph's inputs
  Names results;  // that other stages read
};

// The whole graph, one branch of an "if", or the body of a loop.
struct ScriptRegion {
  size_t parent = 0;
  size_t depth = 0;
  std::optional<size_t> begin;  // of the loop whose body it is
  std::vector<size_t> nodes;    // its own, apart from those of the regions inside it
  Names results;
  bool has_host_nodes = false;
  std::vector<ScriptStage> stages;
};

class Outline {
 public:
  explicit Outline(const Graph& graph);

  // Without "identity", whose readers read its input.
  const std::vector<Node>& nodes() const { return nodes_; }
  // The first is the graph's.
  const std::vector<ScriptRegion>& regions() const { return regions_; }
  // Of a "loop_end" its body, and of an "if" its first branch, which the second follows.
  size_t inner(size_t node) const { return inner_.at(node); }
  bool is_constant(size_t node) const { return sources_[node] == Source::constants; }
  bool reads_data(size_t node) const { return sources_[node] == Source::data; }

  // What a value follows from. A setting is a small input, for each value of which it is worth compiling.
  enum class Source { constants, shapes, integer_settings, float_settings, data };

 private:
  enum class Place { repeated, anywhere, device, host };
  struct Needs {
    std::vector<size_t> repeated;
    Names leaves;
  };

  void find_regions();
  size_t open_region(size_t parent, Names results, std::optional<size_t> begin = std::nullopt);
  void find_places(const Graph& graph);
  std::vector<size_t> nodes_within(size_t node) const;
  Names reads_of(size_t node) const;
  Needs needs_of(Names values, std::unordered_set<std::string>& known) const;
  std::map<size_t, std::vector<size_t>> stage_nodes(const ScriptRegion& region) const;
  void cut_into_stages(ScriptRegion& region) const;

  std::vector<Node> nodes_;
  std::unordered_map<std::string, size_t> producers_;
  std::unordered_set<std::string> inputs_;
  std::vector<ScriptRegion> regions_;
  std::unordered_map<size_t, size_t> inner_;
  std::vector<std::optional<size_t>> owners_;  // the region of each node that is needed
  std::vector<Source> sources_;
  std::vector<Place> places_;
};

}  // namespace vkfuse
