#include "kernels/gemm/patch.hpp"

#include <numeric>

#include "codegen/fragments.hpp"

namespace vkfuse {

Patch::Patch(const Gemm& gemm, const Windows& windows, const LaneTile& tile, int64_t band, int64_t layers,
             int64_t down, int64_t threads)
    : gemm_(&gemm),
      windows_(&windows),
      tile_(tile),
      band_(band),
      layers_(layers),
      threads_(threads),
      sheets_(windows.images * ceil_div(windows.output[1], band)) {
  const auto span = [&](size_t axis, int64_t outputs) {
    return (outputs - 1) * windows.stride[axis] + (windows.kernel[axis] - 1) * windows.dilation[axis] + 1;
  };
  // The most ends of a period that lie among the lines of any workgroup.
  const auto crossed = [&, lines = down * tile.rows](int64_t period) {
    return std::min((period - std::gcd(lines, period) + lines - 1) / period, all_lines() / period - 1);
  };
  const int64_t stepped = windows.output[0] * windows.stride[0];
  sheet_height_ = std::max(span(0, windows.output[0]), stepped);
  crossings_ = crossed(sheet_lines());
  height_ = span(0, windows.spare > 0 ? windows.output[0] : crossed(band) + 1) +
            crossings_ * (sheet_height_ - stepped);
  pitch_ = round_up(span(1, band), windows.stride[1]);
}

int64_t Patch::shared_bytes() const {
  return shared_quads() * quad_bytes() + (tile_.is_twofold ? 4 * height_ * pitch_ + 128 : 0);
}

Position Patch::pixel_of(const Index& line) const {
  if (windows_->spare == 0) return unflatten(line, {sheets_, windows_->output[0], band_});
  const Index own = line % sheet_lines();
  return {line / sheet_lines(), own / band_, own % band_};
}

// Of a cell's first quad. A row's cells are sorted by their remainder by the stride, so that neighbouring
// lines read neighbouring cells.
Index Patch::place_of(const Index& layer, const Index& y, const Index& x) const {
  const int64_t stride = windows_->stride[1];
  return (y * pitch_ + x % stride * (pitch_ / stride) + x / stride) * line_quads() +
         layer * (tile_.is_hybrid ? 4 : height_ * pitch_ * line_quads());
}

void Patch::add_to(Demand& demand) const {
  const double loads = real(turns()) * (gemm_->a_loads > 1 ? gemm_->a_loads * real(piece_quads()) : 1);
  const double stage = 6 * loads * real(std::ssize(gemm_->a)) + real(tile_.is_twofold ? 40 * turns() : 0);
  const double setup =
      real(24 * turns() + (band_ > 1 ? 24 : 4) * tile_.rows / 16 +
           (tile_.is_twofold ? 100 + 30 * turns() + (20 + 3 * gemm_->taps) * tile_.rows / 8 : 0));
  const int64_t words = piece_quads() * quad_bytes() / 4;
  if (stages() > 1 || tile_.is_twofold) demand.registers += turns() * (words + 2);
  demand.registers = std::max(demand.registers, 32 + turns() * words);
  demand.instructions += setup + real(stages()) * stage;
  demand.code += setup + (stages() > 1 ? 2 : 1) * stage;
  demand.accesses += real(stages()) * (loads + real(turns())) * real(words) / 2;
  demand.round_trips += 1 - (tile_.is_hybrid && gemm_->is_large() ? 0.56 * real(stages()) : 0);
  demand.barriers += real(stages() + (tile_.is_twofold ? 3 : 0));
  demand.bytes = real(stages() * stage_quads() * quad_bytes());
}

Site Patch::site() const {
  const Variable line{gemm_->row.name, all_lines()};
  const Position at = pixel_of(line.index());
  const Index x = at[0] % bands() * band_ + at[2];
  Site by_lines = windows_->site(at[0] / bands(), at[1], x);
  by_lines.variables[1] = line;
  by_lines.guards.push_back({x, windows_->output[1]});
  return by_lines;
}

// Adds `load_piece(batch, stage, layer, sheet, y, x, piece)` and `place_of_piece(layer, y, x, piece)`. A
// place counts quads.
void Patch::define_pieces(Program& program) const {
  const Variable stage{"stage", stages()};
  const Variable layer{"layer", layers_};
  const Variable sheet{"sheet", sheets_};
  const Variable y{"y", sheet_height_};
  const Variable x{"x", pitch_};
  const Variable piece{"piece", windows_->cell_quads / piece_quads()};
  const int64_t width = piece_quads() * gemm_->block_depth() / 4;
  const auto elements = [&](const Index& lane) {
    const Index channel =
        ((stage.index() * layers_ + layer.index()) * piece.count + piece.index()) * width + lane;
    return windows_->input(sheet.index() / bands(), y.index(),
                           sheet.index() % bands() * band_ * windows_->stride[1] + x.index(), channel);
  };
  const Variables variables{gemm_->batch, stage, layer, sheet, y, x, piece};
  if (gemm_->zero_byte) {
    define_bytes_load(program, "load_piece", variables, width, elements(Index::lane(width))[0],
                      *gemm_->zero_byte);
  } else if (tile_.is_twofold) {
    define_floats_load(program, "load_piece", variables, elements(Index::lane()));
  } else {
    define_halves_load(program, "load_piece", variables, width, elements);
  }
  const Variable row{"y", height_};
  const Index place = place_of(layer.index(), row.index(), x.index()) + piece.index() * piece_quads();
  program.add_code(fmt::format("uint place_of_piece({}) {{ return {}; }}\n",
                               parameters({layer, row, x, piece}), place.glsl()));
}

// `row_of_line` counts in the stack of padded sheets. A quad of A lies at `place_of_line` plus
// `place_of_tap`, unless it only pads a row of the kernel.
void Patch::define_reads(Program& program) const {
  const Windows& windows = *windows_;
  const Position at = pixel_of(Index::variable("line", all_lines()));
  const Index row = at[0] * sheet_height_ + at[1] * windows.stride[0];
  const Index of_line = place_of(0, row - Index::variable("first_row", INT32_MAX), at[2] * windows.stride[1]);
  const auto place_of_tap = [&](const Index& layer, const Index& y, const Index& x) {
    return place_of(layer, y * windows.dilation[0], x * windows.dilation[1]);
  };
  const Index block = Index::variable("step", stage_steps()) * tile_.step_blocks +
                      Index::variable("block", tile_.step_blocks);
  const Position quad = unflatten(block * 4 + Index::variable("quad", 4),
                                  {layers_, windows.kernel[0], windows.taps_beside(), windows.cell_quads});
  const Position tap = unflatten(Index::variable("tap", windows.kernel[0] * windows.kernel[1]),
                                 {windows.kernel[0], windows.kernel[1]});
  program.add_code(
      fmt::format("uint row_of_line(uint line) {{ return {}; }}\n"
                  "uint place_of_line(uint line, uint first_row) {{ return {}; }}\n"
                  "uint place_of_tap(uint step, uint block, uint quad) {{ return {}; }}\n"
                  "bool has_tap(uint step, uint block, uint quad) {{ return {}; }}\n"
                  "uint cell_of_tap(uint tap) {{ return {}; }}\n",
                  row.glsl(), of_line.glsl(), (place_of_tap(quad[0], quad[1], quad[2]) + quad[3]).glsl(),
                  uniform_condition({{quad[2], windows.kernel[1]}}).value_or(""),
                  (place_of_tap(0, tap[0], tap[1]) / line_quads()).glsl()));
}

void Patch::define(Program& program) const {
  define_pieces(program);
  define_reads(program);
  program.define({{"TAPS", gemm_->taps},
                  {"SHEETS", sheets_},
                  {"SHEET_HEIGHT", sheet_height_},
                  {"CROSSES_SHEETS", crossings_ > 0},
                  {"PATCH_HEIGHT", height_},
                  {"PATCH_PITCH", pitch_},
                  {"CELL_PIECES", windows_->cell_quads / piece_quads()},
                  {"PIECE_QUADS", piece_quads()},
                  {"STAGE_LAYERS", layers_},
                  {"STAGE_STEPS", stage_steps()},
                  {"STAGE_QUADS", stage_quads()},
                  {"BUFFER_QUADS", buffer_quads()},
                  {"LINE_QUADS", line_quads()},
                  {"HYBRID", tile_.is_hybrid},
                  {"ROLLED", tile_.rolled}});
  program.define("ROW_FRAGMENTS", tile_.rolled == 1
                                      ? "1"
                                      : fmt::format("({} * X_UNIT / FRAGMENT_K)", 4 * windows_->kernel[1]));
  program.define("Piece", tile_.is_twofold ? "vec4" : piece_quads() == 2 ? "uvec4" : "uvec2");
  program.define("PatchQuad", tile_.is_twofold ? "uvec4" : "uvec2");
  program.include("lane_patch.comp");
  program.include(tile_.is_twofold ? "patch_twofold.comp" : "patch_plain.comp");
  program.include("lanes_patch.comp");
}

int64_t band_for(const Windows& windows, int64_t lines) {
  const int64_t width = windows.output[1];
  // What a pixel costs: the part of the sheets that is empty, and then the halo and the conflicts of banks.
  const auto waste = [&](int64_t band) {
    const double rows = real(std::min(windows.output[0], ceil_div(lines, band)));
    const int64_t more_rows = (windows.kernel[0] - 1) * windows.dilation[0] + (lines % band == 0 ? 0 : 1);
    const double halo =
        (1 + real((windows.kernel[1] - 1) * windows.dilation[1]) / real(band)) * (1 + real(more_rows) / rows);
    return real(round_up(width, band)) / real(width) * (8 + halo + (band % 4 == 0 ? 0 : 0.5));
  };
  Ints sizes(std::min<int64_t>(width, 64));
  std::iota(sizes.begin(), sizes.end(), 1);
  return std::ranges::min(sizes, {}, waste);
}

Windows rows_as_windows(const Gemm& gemm) {
  return {.output = {gemm.row.count, 1},
          .input =
              [a = gemm.a](const Index&, const Index& y, const Index&, const Index& channel) {
                Elements elements;
                for (const GemmOperand& part : a) elements.push_back(part(y, channel));
                return elements;
              },
          .site = [site = gemm.site](const Index&, const Index&, const Index&) { return site; }};
}

}  // namespace vkfuse
