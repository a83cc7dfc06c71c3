#pragma once

#include "session/session.hpp"

// Running several items at once, as rows along the first axis.

namespace vkfuse {

struct Batching {
  Names inputs;  // those that have a row for each item. The others are shared
  int64_t rows = 1;

  // The last item fills any rows that are left.
  Tensors join(const std::vector<Tensors>& items) const;
  // An item's share of the outputs, whose bytes it borrows. Throws if one does not divide into rows.
  Tensors part(const Tensors& outputs, int64_t row) const;

  // An open batch dimension does not promise that a row's results depend on that row alone: think of a mean
  // over the batch. This tries the first and the last row of `joined` among rows of NaN, or of other
  // integers.
  bool keeps_rows_apart(Session& session, const Tensors& joined) const;
};

}  // namespace vkfuse
