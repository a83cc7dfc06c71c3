#pragma once

#include "base/json.hpp"
#include "graph/graph.hpp"

// A graph's numbers, as briefly as reads back exactly. Their type is known, so a whole float has no ".0".
namespace vkfuse {

Json json_attr(const Attr& value);
// A flat list.
Json json_elements(const Tensor& tensor);

}  // namespace vkfuse
