#pragma once

#include "sizes/tracer.hpp"

// What the rules share that move elements along an axis.

namespace vkfuse::sizes {

// The host fills a table for each new shape.
constexpr int64_t kLargestTable = 1 << 20;

Sizes between(const Sizes& sizes, size_t begin, size_t end);
Sizes with_axis(Sizes sizes, size_t axis, const Size& size);
// For the key of a table.
std::string texts(const Sizes& sizes);

// Keeps `count` of the places that `fill` lists.
std::string picked(Tracer& tracer, const std::string& value, size_t axis, const Size& count,
                   const std::string& key, const std::function<void(const Point&, std::span<int32_t>)>& fill);

}  // namespace vkfuse::sizes
