#pragma once

#include <functional>
#include <vector>

namespace vkfuse {

using Layers = std::vector<size_t>;
using ErrorOf = std::function<double(const Layers& narrowed)>;

// Many of the layers that can be narrowed together within the tolerance. `error` is that of narrowing them
// all. `gain_of` a layer says what narrowing it is worth, where they differ.
Layers harmless_layers(
    Layers layers, double error, double tolerance, const ErrorOf& error_of,
    const std::function<double(size_t)>& gain_of = [](size_t) { return 1.0; });

}  // namespace vkfuse
