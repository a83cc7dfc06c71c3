#pragma once

#include "passes/editor.hpp"

// Each pass is the file of its name. pipeline.cpp puts them in order.
namespace vkfuse::passes {

void encode_weights(Editor& editor);
void hoist_units(Editor& editor);
void fold_divisors(Editor& editor);
void split_attention(Editor& editor);
void split_group_norms(Editor& editor);
void split_pools(Editor& editor);
void lower(Editor& editor);
void remove_dead(Editor& editor);
void fold_constants(Editor& editor);
void remove_identities(Editor& editor);
void scatters_to_gathers(Editor& editor);
void samples_to_gathers(Editor& editor);
void scans_to_sums(Editor& editor);
void merge_views(Editor& editor);
void order_rows(Editor& editor);
void split_concats(Editor& editor);
void merge_duplicates(Editor& editor);
void merge_clamps(Editor& editor);
void find_activations(Editor& editor);
void find_norms(Editor& editor);
void find_attention(Editor& editor);
void shrink_masks(Editor& editor);
void fold_pads(Editor& editor);
void fold_scales(Editor& editor);
void lift_depthwise(Editor& editor);
void pools_to_means(Editor& editor);
void sink_resizes(Editor& editor);
void hoist_slices(Editor& editor);
void merge_mat_muls(Editor& editor);
void tie_tables(Editor& editor);
void fuse(Editor& editor);

}  // namespace vkfuse::passes
