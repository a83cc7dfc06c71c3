// The rules of ops that mix the elements along some axes and keep those: normalizations, scans and top_k.

#include "base/text.hpp"
#include "graph/ops/support.hpp"
#include "sizes/tracer.hpp"

namespace vkfuse::sizes {
namespace {

// For an op that keeps the shape, and mixes the elements along the axes from `begin` to `end`.
bool trace_within(Tracer& tracer, const Node& node, size_t begin, size_t end) {
  const Sizes dims = tracer.dims(node.inputs[0]);
  if (begin > dims.size() || std::ranges::count(node.outputs, "") + 1 != std::ssize(node.outputs) ||
      !node.has_output(0))
    return false;
  tracer.pin({dims.begin() + static_cast<ptrdiff_t>(begin),
              dims.begin() + static_cast<ptrdiff_t>(std::min(end, dims.size()))});
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    if (node.has_input(i)) tracer.pin(tracer.dims(node.inputs[i]));
  }
  tracer.emit(node, dims);
  return true;
}

// Over a plane that varies, the moments are two means, which have a rule.
bool trace_group_norm(Tracer& tracer, const Node& node) {
  const Sizes dims = tracer.dims(node.inputs[0]);
  if (dims.size() < 3 || dims.size() == kMaxRank || dims[1] == 0 ||
      !any_varies({dims.begin() + 2, dims.end()}) ||
      working_type(tracer.dtype(node.inputs[0])) != DType::float32)
    return trace_within(tracer, node, 1, kMaxRank);
  const int64_t channels = tracer.fixed(dims[1]);
  for (const size_t input : {1, 2}) tracer.pin(tracer.dims(node.inputs[input]));
  output_types(tracer.view(node));
  const int64_t groups = node.int_attr("num_groups", channels);
  const auto in_groups = [&](const std::string& value, Sizes from) {
    from.insert(from.begin() + 2, from[1] / groups);
    from[1] = groups;
    return tracer.reshaped(tracer.cast(value, DType::float32), from);
  };
  const auto parameter = [&](size_t input) {
    Sizes column(dims.size(), 1);
    column[1] = tracer.dims(node.inputs[input])[0];
    return in_groups(node.inputs[input], column);
  };
  const auto mean = [&](const std::string& value) {
    const Ints axes = count_up(2, dims.size() + 1);
    return tracer.apply("reduce_mean", {value, tracer.list({axes.begin(), axes.end()})});
  };
  const std::string x = in_groups(node.inputs[0], dims);
  const std::string centred = tracer.apply("sub", {x, mean(x)});
  const std::string variance =
      tracer.apply("add", {mean(tracer.apply("mul", {centred, centred})),
                           tracer.scalar(DType::float32, node.float_attr("epsilon", kDefaultEpsilon))});
  const std::string factor = tracer.apply("div", {parameter(1), tracer.apply("sqrt", {variance})});
  const std::string result = tracer.apply("add", {tracer.apply("mul", {centred, factor}), parameter(2)});
  tracer.finish(node, tracer.cast(tracer.reshaped(result, dims), tracer.dtype(node.inputs[0])));
  return true;
}

bool trace_top_k(Tracer& tracer, const Node& node) {
  Sizes dims = tracer.dims(node.inputs[0]);
  Size& along = dims[reduced_axes(tracer.view(node))[0]];
  tracer.pin({along});
  along = static_int(tracer.view(node), 1);
  tracer.emit(node, dims);
  return true;
}

}  // namespace

bool trace_norm(Tracer& tracer, const Node& node) {
  const std::string& op = node.op;
  if (has_trait(node, trait::kNormalizesTail)) {
    // A scale of full rank would pin the axes that it spans.
    const size_t first = reduced_axes(tracer.view(node))[0];
    const size_t rank = tracer.dims(node.inputs[0]).size();
    size_t widest = rank - first;
    for (const std::string& input : data_inputs(node))
      widest = input == node.inputs[0] ? widest : std::max(widest, tracer.dims(input).size());
    return widest <= rank && trace_within(tracer, node, rank - widest, rank);
  }
  if (op == "batch_normalization")
    return node.int_attr("training_mode", 0) == 0 && trace_within(tracer, node, 1, 2);
  if (op == "lrn") return trace_within(tracer, node, 1, 2);
  if (is_among(op, {"instance_normalization", "group_normalization"})) return trace_group_norm(tracer, node);
  if (op == "top_k") return trace_top_k(tracer, node);
  if (op == "lp_normalization" || has_trait(node, trait::kScans)) {
    const size_t axis = reduced_axes(tracer.view(node))[0];
    return trace_within(tracer, node, axis,
                        op != "lp_normalization" && node.int_attr("reverse", 0) == 0 ? axis : axis + 1);
  }
  return false;
}

}  // namespace vkfuse::sizes
