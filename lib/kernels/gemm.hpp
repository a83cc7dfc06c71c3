#pragma once

#include "kernels/epilogue.hpp"
#include "kernels/families.hpp"

namespace vkfuse {

// A convolution or a mat_mul as `batches` products of (rows x depth) and (depth x columns).
struct Gemm {
  Variable batch{"batch"};
  Variable row{"row"};
  int64_t columns = 0;
  int64_t depth = 0;
  // Both are guarded against a `k` past the depth.
  std::function<Element(const Index& row, const Index& k)> a;
  std::function<Element(const Index& column, const Index& k)> b;
  const Tensor* weights = nullptr;  // B, if it is a constant
  Site site;                        // of the variables batch, row and quad
  int64_t taps = 1;                 // how often A repeats each input

  Variable quad() const { return site.variables[2]; }
};

// Null for a convolution whose groups would split a quad of output channels.
std::optional<Gemm> gemm_of(const Node& anchor, const Graph& graph);

// How constant weights are packed: in square blocks, zero-padded.
struct Packing {
  int64_t side = 4;
  bool blocks_along_depth = false;  // which blocks are neighbours
  bool rows_along_depth = false;    // which elements of a block are
  Storage storage = Storage::f32;
};
Address add_weights(Program& program, const Gemm& gemm, const Packing& packing);

void add_vector_gemm(const Task& task, const Gemm& gemm, Candidates& candidates);
void add_matrix_gemm(const Task& task, const Gemm& gemm, Candidates& candidates);

}  // namespace vkfuse
