#pragma once

#include "codegen/sweep.hpp"
#include "kernels/catalog.hpp"
#include "kernels/cost.hpp"

namespace vkfuse {

// How the steps of one quad are shared out.
struct Teams {
  int64_t team = 1;
  int64_t threads = 1;
  int64_t parts = 1;  // teams in different workgroups, which meet in later rounds

  Variant variant(std::string family) const {
    return in_parts(variant_of(std::move(family), "team{} threads{}", team, threads), parts);
  }
};

// How teams of threads walk a tensor along some of its axes: a sweep over the kept axes, and steps along the
// reduced ones. The lanes lie along either kind.
struct Reduction {
  Reduction(const Shape& shape, const std::vector<size_t>& axes, std::optional<size_t> lanes);

  std::optional<size_t> lane_axis;
  bool folds_lanes;  // the lanes are not along a kept axis
  Shape reduced;     // the sizes of the reduced axes, and 1 for the others
  Sweep sweep;
  int64_t length = 1;  // in steps

  // The input's position at a step, guarded against a step or a lane past the end.
  Element element(const std::string& value, const Index& step) const;
  // Of a thread.
  int64_t steps(const Teams& teams) const { return ceil_div(length, teams.team * teams.parts); }
  // Of one part.
  int64_t groups(const Teams& teams) const { return ceil_div(sweep.items(), teams.threads / teams.team); }
  Demand demand(const Teams& teams, int64_t state_bytes) const;
  // Those worth trying.
  std::vector<Teams> teams(const Capabilities& capabilities) const;
  // Adds team.comp and parts.comp, for a kernel that finds so many `totals`.
  void define(Program& program, const Teams& teams, int64_t totals) const;
};

// How a State lies in scratch memory: as two uvec4s.
void define_state_words(Program& program, const std::string& first, const std::string& second,
                        const std::string& state);
// The same for a State that is four numbers, which it defines too.
void define_number_state(Program& program, DType dtype);

// The axis along which `value` is cheapest to read, for a reduction along `axes`.
std::optional<size_t> best_reduction_axis(const Task& task, const std::string& value,
                                          const std::vector<size_t>& axes);

}  // namespace vkfuse
