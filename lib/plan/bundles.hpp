#pragma once

#include <unordered_map>

#include "base/capabilities.hpp"
#include "codegen/layout.hpp"
#include "graph/graph.hpp"

namespace vkfuse {

using Layouts = std::unordered_map<std::string, Layout>;

// The blocks of a blocked axis are outermost in memory, so values that lie one after the other already are
// their concatenation along that axis. A bundle is such a row of values, and its concats need no kernel.
class Bundles {
 public:
  struct Place {
    size_t bundle = 0;
    uint64_t offset = 0;
  };

  // Lays the inputs of a concat side by side if it can, and gives the layout of its output.
  std::optional<Layout> join(const Node& concat, const Graph& graph, const Layouts& layouts,
                             const Capabilities& capabilities);

  // Of a member, or of a concat's output. Null for any other value.
  const Place* place_of(const std::string& value) const;
  // The values that kernels store and that make up this one: itself, unless it is a concat's output.
  Names parts_of(const std::string& value) const;
  uint64_t bytes_of(size_t bundle) const { return sizes_[bundle]; }

 private:
  std::unordered_map<std::string, Place> places_;
  std::unordered_map<std::string, Names> parts_;
  std::vector<uint64_t> sizes_;
};

}  // namespace vkfuse
