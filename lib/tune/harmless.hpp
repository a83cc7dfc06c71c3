#pragma once

#include <functional>
#include <vector>

namespace vkfuse {

using Layers = std::vector<size_t>;
using ErrorOf = std::function<double(const Layers& narrowed)>;

// Many of the layers that can be narrowed together within the tolerance. `error` is that of narrowing them
// all.
Layers harmless_layers(Layers layers, double error, double tolerance, const ErrorOf& error_of);

}  // namespace vkfuse
