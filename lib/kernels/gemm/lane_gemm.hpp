#pragma once

#include "kernels/gemm/patch.hpp"

namespace vkfuse {

// The parameters of shaders/gemm/gemm_lanes.comp.
struct LaneVariant {
  LaneTile tile;
  int64_t down = 1;  // tiles of a workgroup
  int64_t beside = 1;
  int64_t band = 0;  // of a patch, as is
  int64_t layers = 0;

  int64_t subgroups() const { return down * beside * tile.split; }
  int64_t lines() const { return down * tile.rows; }
  Variant variant() const;
};

// The family of products whose fragments the lanes fill themselves. If the site hands a value on, each
// workgroup keeps its part of that in shared memory, for a sequel: see shaders/gemm/lane_results.comp.
struct LaneGemm {
  Gemm gemm;
  LaneMap map;
  const Capabilities* capabilities;
  EpilogueWork epilogue;

  Demand demand(const LaneVariant& variant) const;
  // A `sequel` adds `run_sequel`.
  void write(Program& program, const LaneVariant& variant, const std::function<void()>& sequel = {}) const;
  // The site for tiles such as `tile` on the variant's lines.
  Site site(const LaneVariant& variant, const LaneTile& tile) const;
  int64_t all_lines(const LaneVariant& variant) const;

 private:
  bool keeps() const { return !gemm.site.handed_on.empty(); }
  int64_t threads(const LaneVariant& variant) const {
    return variant.subgroups() * capabilities->subgroup_size;
  }
  std::optional<Patch> patch(const LaneVariant& variant) const;
  int64_t kept_quads(const LaneVariant& variant) const;
  int64_t row_bytes(const LaneVariant& variant) const;
  int64_t pass_quads(const LaneVariant& variant) const;
  bool fetches_early(const LaneVariant& variant) const;
  double drag(const LaneVariant& variant, const Demand& demand) const;
  int64_t norm_turns(const LaneVariant& variant) const;
  void add_norm(Demand& demand, const LaneVariant& variant) const;
  void define_norm(Program& program, const RowNorm& norm, const LaneVariant& variant) const;
  Index aligned_row(const Offset& row, int64_t all_rows, const LaneTile& tile) const;
  Site site_by_offsets(Site site, const LaneTile& tile) const;
};

}  // namespace vkfuse
