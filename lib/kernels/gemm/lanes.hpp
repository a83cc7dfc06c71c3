#pragma once

#include "kernels/gemm/lane_gemm.hpp"

// Lists the variants of lane_gemm.hpp that are worth a prediction.
namespace vkfuse {

using LaneVariants = std::vector<LaneVariant>;

void offer_lanes(const Task& task, const LaneGemm& family, const LaneVariants& variants,
                 Candidates& candidates);

// What becomes of each family's variants.
struct LaneUse {
  std::function<void(const Task&, const LaneGemm&, const LaneVariants&, Candidates&)> offer = offer_lanes;
  int64_t least_columns = 0;  // of a workgroup
};

// All of them, or only those with a patch.
void add_lane_gemm(const Task& task, const Gemm& gemm, Candidates& candidates, const LaneUse& use = {});
void add_patch_gemm(const Task& task, const Gemm& gemm, Candidates& candidates, const LaneUse& use = {});

// One product, by constants that are not encoded.
inline bool has_plain_weights(const Gemm& gemm) {
  return gemm.weights && !gemm.encoded && gemm.batch.count == 1;
}
// The variants of such a product, `first`, that keep the input of `second`.
void add_with_sequel(const Task& task, const Node& first, const Node& second, const LaneUse& use,
                     Candidates& candidates);

}  // namespace vkfuse
