#pragma once

#include "kernels/gemm/lane_tile.hpp"

namespace vkfuse {

// The inputs that all the subgroups of a workgroup share: the parameters of shaders/gemm/lane_patch.comp.
//
// Each picture is cut into sheets that are `band` pixels wide. The kernel's rows are lines, which run over
// the pixels of one sheet after another, so that a workgroup may start anywhere and no tile is part empty.
class Patch {
 public:
  // A stage has so many `layers`, and a workgroup is `down` tiles high.
  Patch(const Gemm& gemm, const Windows& windows, const LaneTile& tile, int64_t band, int64_t layers,
        int64_t down, int64_t threads);

  int64_t all_lines() const { return sheets_ * sheet_lines(); }
  int64_t shared_quads() const { return std::min<int64_t>(stages(), 2) * buffer_quads(); }
  int64_t shared_bytes() const;
  // Adds what staging costs to the demand of a subgroup, and sets the bytes of A that a workgroup reads.
  void add_to(Demand& demand) const;
  // The product's site by lines.
  Site site() const;
  // Adds `start_product` and `end_product`.
  void define(Program& program) const;

 private:
  int64_t sheet_lines() const { return windows_->output[0] * band_ - windows_->spare; }
  // Its sheet, row and column.
  Position pixel_of(const Index& line) const;
  int64_t bands() const { return sheets_ / windows_->images; }
  int64_t stage_steps() const { return layers_ * windows_->layer_blocks() / tile_.step_blocks; }
  int64_t stages() const { return tile_.steps(*gemm_) / stage_steps(); }
  int64_t stage_quads() const { return layers_ * height_ * pitch_ * windows_->cell_quads; }
  // From a line's quads to the next one's. A hybrid's cell has all the layers, and a gap that spreads the
  // banks.
  int64_t line_quads() const { return tile_.is_hybrid ? 4 * layers_ + 2 : windows_->cell_quads; }
  int64_t buffer_quads() const { return tile_.is_hybrid ? height_ * pitch_ * line_quads() : stage_quads(); }
  int64_t quad_bytes() const { return tile_.is_twofold ? 16 : 8; }
  int64_t piece_quads() const {
    if (gemm_->zero_byte) return gemm_->byte_run / 8;
    return windows_->cell_quads > 1 ? 16 / quad_bytes() : 1;
  }
  int64_t turns() const { return ceil_div(stage_quads() / piece_quads(), threads_); }
  Index place_of(const Index& layer, const Index& y, const Index& x) const;
  void define_pieces(Program& program) const;
  void define_reads(Program& program) const;

  const Gemm* gemm_;
  const Windows* windows_;
  LaneTile tile_;
  int64_t band_;
  int64_t layers_;
  int64_t threads_;
  int64_t sheets_;
  int64_t sheet_height_;  // with its padding
  int64_t crossings_;     // the most from one sheet to the next within a workgroup
  int64_t height_;        // in cells, as is
  int64_t pitch_;
};

// The width of a sheet that suits workgroups of so many lines.
int64_t band_for(const Windows& windows, int64_t lines);

// A of a product with no taps, as a column of pixels.
Windows rows_as_windows(const Gemm& gemm);

}  // namespace vkfuse
