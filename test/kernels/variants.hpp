#pragma once

#include "plan/net.hpp"
#include "plan/plan.hpp"
#include "session/target.hpp"

namespace vkfuse {

const Target& test_device();

Graph optimized_text(const char* text);

// Runs variants of each kernel on the device, with validation on and the arena filled with NaN, and judges
// each by the reference on its own inputs. In each family, every value of every parameter is run; with
// VKFUSE_ALL_VARIANTS set, or `all`, so is every combination. Returns the families that ran.
struct VariantOptions {
  Precision precision = Precision::fp32;
  Merging merging = Merging::never;
  bool all = false;
  std::string family;  // if not empty, a kernel that has this family runs no other
};
Names check_variants(const Graph& graph, const VariantOptions& options = {});

// In both precisions. Requires that `families` ran, less those for matrices if the device has none.
void check_families(const Graph& graph, const Names& families, Merging merging = Merging::never);

}  // namespace vkfuse
