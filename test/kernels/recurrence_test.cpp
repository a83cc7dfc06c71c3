#include <cmath>

#include "base/error.hpp"
#include "kernels/variants.hpp"
#include "support/catch.hpp"

namespace vkfuse {
namespace {

TEST_CASE("each kind of cell, whole and by steps") {
  const std::string cell = GENERATE("rnn", "gru", "gru_linear", "lstm");
  const int64_t gates = cell == "rnn" ? 1 : cell == "lstm" ? 4 : 3;
  constexpr int64_t kHidden = 22;
  Net net;
  Tensor weights({DType::float32, {kHidden, gates, kHidden}});
  for (int64_t i = 0; i < weights.count(); ++i)
    weights.set_double(i, std::sin(static_cast<double>(i * i)) / 4);
  const Names operands{net.input({3, 2, gates, kHidden}), net.constant(weights),
                       net.constant(Tensor::from_ints({DType::int32, {2}}, {3, 2})),
                       net.input({2, cell == "lstm" ? 2 : 1, kHidden}), net.input({gates, kHidden})};
  const std::string activations = gates == 1 ? "tanh" : gates == 3 ? "sigmoid,tanh" : "sigmoid,tanh,tanh";
  const Graph graph = net.optimized({net.op(
      "recurrence", operands, {{"cell", cell}, {"activations", activations}, {"reverse", gates % 2}})});
  CHECK(check_variants(graph) == Names{"recurrence", "recurrence-steps"});
}

}  // namespace
}  // namespace vkfuse
