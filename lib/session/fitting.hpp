#pragma once

#include "base/threads.hpp"
#include "executable/executable.hpp"
#include "session/capacities.hpp"

namespace vkfuse {

// Fits the tensors of each run into the capacities of a padded graph, and takes the results out.
class Fitting {
 public:
  // It takes all but the graph.
  Fitting(sizes::Padding padding, const Givens& givens);

  // Finds the live sizes, and says whether the graph serves them.
  bool accepts(const Givens& givens);
  // How many times the elements of the compilation that `history` would ask for it works on.
  double excess(const SizeHistory& history) const;

  // The rest are for the last sizes that it accepted.
  const Shape& capacity_of(size_t input) const { return capacities_[input]; }
  const sizes::PaddedOutput& output(const std::string& name) const { return padding_.outputs.at(name); }
  Shape shape_of(const sizes::Sizes& dims) const { return shape_at(dims, point_); }
  Shape capacity_of(const sizes::Sizes& dims) const { return shape_at(dims, padding_.assumed.capacity); }
  // Sets the padded graph's inputs. A value that has its capacity already is not copied.
  void fill(const Givens& givens, Tensors& feed, Workers* workers);

 private:
  struct Place {
    size_t symbol;
    size_t input;
    size_t axis;
  };
  struct Room {
    Tensor tensor;
    Shape live;
  };

  sizes::Padding padding_;
  std::vector<Place> places_;
  std::vector<const sizes::Sizes*> dims_;  // by input; null for one that became a constant
  std::vector<Shape> capacities_;
  std::vector<Room> rooms_;
  sizes::Point point_;
  std::optional<sizes::Point> tabulated_;
};

}  // namespace vkfuse
