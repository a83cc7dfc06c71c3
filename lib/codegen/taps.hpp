#pragma once

#include "codegen/epilogue.hpp"
#include "graph/geometry.hpp"

namespace vkfuse {

// A convolution of any rank, transposed or not, or a pool.
struct Convolution {
  Convolution(const Node& conv, const Graph& graph);

  const Node* node;
  Window window;
  bool transposed;
  int64_t images;
  int64_t group_inputs;  // channels; a pool has one group a channel
  int64_t group_outputs;
  int64_t taps;

  bool is_depthwise() const {
    return node->has_input(1) && window.groups > 1 && group_inputs == 1 && group_outputs == 1;
  }
  // Whether it is a max pool, and each window holds the input that is nearest to each of its taps in the
  // padding.
  bool can_repeat_edges() const;

  // The input that tap number `tap` brings to the spatial position `output`, guarded against the padding.
  Element input(const Index& image, const Index& channel, const Position& output, const Index& tap) const;
  // The same for a tap given by its place along each axis of the kernel.
  Element input(const Index& image, const Index& channel, const Position& output, const Position& tap) const;
  // The input at (y, x) of the padded image.
  Element padded_input(const Index& image, const Index& channel, const Index& y, const Index& x) const;
  // Channels count within the group.
  Element weight(const Index& group, const Index& output_channel, const Index& input_channel,
                 const Index& tap) const;
  Element weight(const Index& group, const Index& output_channel, const Index& input_channel,
                 const Position& tap) const;
  // The site of the output at `position`, with its bias.
  Site site(Variables variables, const Position& position) const;
  // The output's size and the window, in two dimensions, as macros.
  void define_window(Program& program) const;
};

// Computes the output of a depthwise convolution at `position`, for the kernel that reads it.
std::string read_depthwise(Function& function, const Node& node, const Position& position);

}  // namespace vkfuse
