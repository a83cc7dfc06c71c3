#pragma once

#include <span>

#include "graph/graph.hpp"

namespace vkfuse {

// A graph that is part of the program.
struct Specimen {
  std::string_view name;
  std::string_view text;

  Graph optimized() const;
};

// Small and ragged. Between them they are offered every family of kernels.
std::span<const Specimen> checked_specimens();
// The blocks of common networks, at their real sizes, the lightest first.
std::span<const Specimen> timed_specimens();

}  // namespace vkfuse
