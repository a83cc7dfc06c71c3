#pragma once

#include "session/loaded_plan.hpp"
#include "tune/search.hpp"

namespace vkfuse {

struct TuneOptions {
  PlanOptions plan;  // its choices are the ones to beat
  double budget_seconds = 30;
  double tolerance = 1e-3;  // of one kernel, as in `verify`
  // Hears the share of the budget that is spent. Returning false ends the search, which keeps what it found.
  std::function<bool(double spent)> progress;
};

struct TunedKernel {
  std::string key;
  size_t uses = 0;             // in the tuned plan
  std::vector<Timed> ranking;  // the fastest first
};

struct TuneResult {
  Choices choices;  // for this model's kernels; the old ones if the new were no faster
  bool improved = false;
  double before_ms = 0;
  double after_ms = 0;
  std::vector<TunedKernel> kernels;
  Names rejected;  // variants that gave a wrong answer, with their kernels
};

// Measures variants in place. Each round runs the whole model on real data with a new variant in every kernel
// that deserves one, and times each step, so that the caches are as warm or cold as they will be in use.
TuneResult tune(const Target& target, const Graph& graph, const Tensors& inputs, const TuneOptions& options);

}  // namespace vkfuse
