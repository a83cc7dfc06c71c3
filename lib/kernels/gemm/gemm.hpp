#pragma once

#include "codegen/epilogue.hpp"
#include "codegen/weights.hpp"
#include "graph/encoding.hpp"
#include "kernels/families.hpp"

namespace vkfuse {

// An element of an operand, by its row or column and its k. It is guarded against a k past the depth.
using GemmOperand = std::function<Element(const Index& line, const Index& k)>;

// What remains of a norm along A's rows once the weights have taken in the rest.
struct RowNorm {
  bool centred = true;
  double epsilon = 0;
  std::function<std::vector<double>()> shifts;  // one for each column
  WeightId shifts_id;
  std::optional<Site> stored;  // of the variables row and quad, if the norm has other readers
};

// A as the windows of a convolution on pictures. Its k runs over layers of channels, then taps, then a
// layer's channels, which are one cell.
struct Windows {
  using Pair = std::array<int64_t, 2>;

  int64_t images = 1;
  Pair output{};
  Pair kernel{1, 1};
  Pair stride{1, 1};
  Pair dilation{1, 1};
  int64_t cell_quads = 4;  // or 1, and then a block of K is four taps beside each other
  // In the padded picture.
  std::function<Elements(const Index& image, const Index& y, const Index& x, const Index& channel)> input;
  std::function<Site(const Index& image, const Index& y, const Index& x)> site;
  int64_t spare = 0;  // pixels that its last row lacks, if each image is one workgroup's

  int64_t taps_beside() const { return round_up(kernel[1], 4 / cell_quads); }
  int64_t layer_blocks() const { return kernel[0] * taps_beside() * cell_quads / 4; }
};

// B, where it is encoded with each of its columns in one row, and each 16 of its depths in one block.
struct EncodedWeights {
  EncodedMatrix matrix;
  std::function<Ints()> rows;    // for each batch and column
  std::function<Ints()> places;  // in the row, for each k
  WeightId id;

  int64_t bits() const { return std::max<int64_t>(matrix.encoding.bits, 4); }
};

// A convolution or a mat_mul as `batches` products of (rows x depth) and (depth x columns).
struct Gemm {
  Variable batch{"batch"};
  Variable row{"row"};
  int64_t columns = 0;
  int64_t depth = 0;
  std::vector<GemmOperand> a;  // several follow each other along K, and their guards tell them apart
  GemmOperand b;
  std::function<WeightMatrix()> weights;  // B, if it is a constant
  WeightId weights_id;
  std::string tied;       // the constant, if it is B as it stands and a gather reads it too
  Site site;              // of the variables batch, row and quad
  int64_t taps = 1;       // how often A repeats each input
  double a_loads = 1;     // for one quad of A
  double b_loads = 1;     // and of B, along K, if it is no constant
  bool is_dense = false;  // the weights are finite, and hardly any is zero
  bool is_convolution = false;
  std::optional<EncodedWeights> encoded{};
  // If A is read as the bytes that it is stored in, what stands for zero among them. B is then encoded.
  std::optional<int64_t> zero_byte{};
  int64_t byte_run = 8;  // of those, the most that one load gives
  std::optional<RowNorm> norm{};
  std::optional<Windows> windows{};
  // If A is one row that the workgroup computes first: adds `stage_row()` and `staged_row`, as row_stage.comp
  // does.
  std::function<void(Program&)> stage_row;

  Variable quad() const { return site.variables[2]; }
  void count_loads(const Task& task);
  Elements a_at(const Index& at_row, const Index& k) const;
  int64_t block_depth() const { return zero_byte ? 32 : 16; }
  int64_t blocks() const { return ceil_div(depth, block_depth()); }
  // Whether a GPU's time for it is that of its work, and not of its first loads.
  bool is_large() const { return batch.count * row.count * columns >= (1 << 29) / depth; }
  // With what all families pay alike: for `stage_row`, and for weights that stream.
  Demand finished(Demand demand, bool halves) const;
  // That a workgroup with such a tile reads from beyond the first cache.
  double bytes(int64_t tile_rows, int64_t tile_columns, int64_t element_bytes) const;
};

// Null for a convolution whose groups would split a quad of output channels.
// Without `loads_a`, the kernel gets A in some other way.
std::optional<Gemm> gemm_of(const Node& anchor, const Task& task, bool loads_a = true);

// Null if the anchor's own product has windows already, or if no order of K gives it any.
std::optional<Gemm> patched_gemm_of(const Node& anchor, const Task& task, const Gemm& own);

inline bool is_product(const Node& node) { return node.op == "conv2d" || node.op == "mat_mul"; }
// Whether each row of A is the same row of the input: so for a mat_mul, and a plain pointwise convolution.
bool reads_rows_in_order(const Node& anchor, const Graph& graph);

Address add_weights(Program& program, const Gemm& gemm, const Packing& packing);

// The packing of all vector code: blocks of 4 x 4, each of four vectors along the columns, in rows along K.
Address add_vector_weights(Program& program, const Gemm& gemm);

// For vector code, where k counts quads. These add `vec4 load_aSUFFIX(batch, row, k)` and
// `mat4 load_bSUFFIX(batch, quad, k)`, whose vectors lie along K if `dot`, and else along the columns.
void define_vector_a(Program& program, const Gemm& gemm);
void define_vector_b(Program& program, const Gemm& gemm, bool dot = false);

// Each family adds its variants.
void add_gemm_variants(const Task& task, const Gemm& gemm, Candidates& candidates);
void add_vector_gemm(const Task& task, const Gemm& gemm, Candidates& candidates);
void add_tiled_gemm(const Task& task, const Gemm& gemm, Candidates& candidates);
void add_staged_gemm(const Task& task, const Gemm& gemm, Candidates& candidates);

}  // namespace vkfuse
