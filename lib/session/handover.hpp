#pragma once

#include <optional>
#include <vector>

#include "runtime/runner.hpp"
#include "session/fitting.hpp"
#include "session/state.hpp"

namespace vkfuse {

// Passes the carried values into and out of one compilation. A language model has dozens and a step takes
// under a millisecond, so it looks everything up once.
class Handover {
 public:
  // `fitting` may be null, and must outlive it.
  Handover(const std::vector<Carried>& carried, const Fitting* fitting, const Executable& executable);

  // Lists what the runner lacks, if it made the last run. All other values are settled, to be sent whole.
  void list_changes(std::vector<Carried>& carried, bool made_last_run, std::vector<Change>& changes) const;
  // Moves them on to a run's results, all or none.
  void advance(std::vector<Carried>& carried, Tensors& results);

 private:
  struct Link {
    std::optional<size_t> input;                  // of the executable, if only the device reads it
    const sizes::PaddedOutput* output = nullptr;  // the rest is for a fitting
    bool varies = false;
    Shape capacity;
    Shape live;
  };

  void advance_fitted(std::vector<Carried>& carried, const Tensors& results);

  const Fitting* fitting_;
  std::vector<Link> links_;
};

}  // namespace vkfuse
