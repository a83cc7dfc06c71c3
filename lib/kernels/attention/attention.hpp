#pragma once

#include "codegen/epilogue.hpp"
#include "kernels/offers.hpp"

namespace vkfuse {

struct Attention {
  Attention(const Node& attention, const Graph& graph)
      : node(&attention),
        heads(graph.shape_of(attention.inputs[0]).begin(), graph.shape_of(attention.inputs[0]).begin() + 2),
        head{"head", element_count(heads)},
        query{"query", graph.shape_of(attention.inputs[0])[2]},
        key{"key", graph.shape_of(attention.inputs[1])[2]},
        depth(graph.shape_of(attention.inputs[0])[3]),
        quad{"quad", ceil_div(graph.shape_of(attention.inputs[2])[3], 4)} {}

  const Node* node;
  Shape heads;  // batch and head
  Variable head;
  Variable query;
  Variable key;
  int64_t depth;
  Variable quad;  // of the values

  Position at(const Index& row, const Index& column) const {
    Position position = unflatten(head.index(), heads);
    position.insert(position.end(), {row, column});
    return position;
  }
  Element element(size_t input, const Index& row, const Index& column) const {
    return {node->inputs[input], at(row, column)};
  }
};

// Adds the masks, the epilogue, the sizes and attention_scores.comp. The lanes of a mask lie at
// `mask_column`.
void define_attention(Program& program, const Attention& attention, const Variable& key,
                      const Index& mask_column);

// Adds load_q, load_k and load_v, which give a quad of a row.
void define_quad_loads(Program& program, const Attention& attention);

// All that the kernels with teams share. A thread holds `slice` quads of the values.
void define_teams(Program& program, const Attention& attention, int64_t slice, int64_t team);

void add_row_attention(const Task& task, const Attention& attention, Candidates& candidates);
void add_flash(const Task& task, const Attention& attention, Candidates& candidates);
void add_tiled_attention(const Task& task, const Attention& attention, Candidates& candidates);

}  // namespace vkfuse
