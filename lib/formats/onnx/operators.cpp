#include "formats/onnx/operators.hpp"

#include <algorithm>
#include <cctype>
#include <limits>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/onnx/blockers.hpp"
#include "formats/onnx/tensors.hpp"
#include "graph/refusal.hpp"
#include "graph/schema.hpp"

// vkfuse's ops mean what the newest opset says. An older node is upgraded by the rows of one table.
namespace vkfuse::onnx {
namespace {

constexpr int64_t kEveryOpset = std::numeric_limits<int64_t>::max();
constexpr double kLargestFloat = std::numeric_limits<float>::max();

struct Upgrade {
  std::vector<std::string_view> op_types;
  int64_t before = 0;  // the first opset that does not need it
  std::function<void(Draft&, Node&)> apply;
};

const std::string& input(const Node& node, size_t index) {
  if (!node.has_input(index)) invalid("input {} is missing", index + 1);
  return node.inputs[index];
}

void set_input(Node& node, size_t index, std::string name) {
  node.inputs.resize(std::max(node.inputs.size(), index + 1));
  node.inputs[index] = std::move(name);
}

// Turns `node` into another op with the same outputs.
void become(Node& node, std::string op, Names inputs, Attrs attrs = {}) {
  node.op = std::move(op);
  node.inputs = std::move(inputs);
  node.attrs = std::move(attrs);
}

// Applies the node's op to `inputs` instead, and gives the result the shape of its first input.
void apply_reshaped(Draft& draft, Node& node, Names inputs) {
  const std::string result = draft.add(node.op, std::move(inputs), node.attrs);
  become(node, "reshape", {result, draft.add("shape", {input(node, 0)})}, {{"allowzero", int64_t{1}}});
}

// `x` with its axes from `axis` on merged into one: `x` itself, once folded, if that is the last.
std::string merge_from(Draft& draft, const std::string& x, int64_t axis) {
  const std::string kept = draft.add("shape", {x}, {{"end", axis}});
  const std::string merged = draft.add("reduce_prod", {draft.add("shape", {x}, {{"start", axis}})});
  const std::string shape = draft.add("concat", {kept, merged}, {{"axis", int64_t{0}}});
  return draft.add("reshape", {x, shape}, {{"allowzero", int64_t{1}}});
}

auto attr_to_input(const std::string& key, size_t index) {
  return [=](Draft& draft, Node& node) {
    if (!node.has_attr(key)) return;
    const auto* single = std::get_if<int64_t>(&node.attrs.at(key));
    const Ints values = single ? Ints{*single} : node.ints_attr(key);
    set_input(node, index, draft.list(values));
    node.attrs.erase(key);
  };
}

auto drop_attr(const std::string& key) {
  return [=](Draft& /*draft*/, Node& node) { node.attrs.erase(key); };
}

auto old_default(const std::string& key, const Attr& value) {
  return [=](Draft& /*draft*/, Node& node) { node.attrs.emplace(key, value); };
}

auto rename_op(const std::string& op) {
  return [=](Draft& /*draft*/, Node& node) { node.op = op; };
}

void refuse_old_form(Draft& /*draft*/, Node& /*node*/) { unsupported("its form in an opset this old"); }

// Without an axis, the old broadcasting is a special case of NumPy's.
void upgrade_broadcast(Draft& /*draft*/, Node& node) {
  if (node.int_attr("broadcast", 0) != 0 && node.has_attr("axis"))
    unsupported("broadcasting along an axis, before opset 7");
  node.attrs.erase("broadcast");
  node.attrs.erase("axis");
}

void require_is_test(Draft& /*draft*/, Node& node) {
  if (node.int_attr("is_test", 0) == 0) unsupported("training mode");
  node.attrs.erase("is_test");
}

// Networks that standardize their weights do it with a batch norm in training mode. Its statistics are those
// of a constant, and so are constants.
void require_inference(Draft& draft, Node& node) {
  while (node.outputs.size() > 1 && node.outputs.back().empty()) node.outputs.pop_back();
  if (node.int_attr("training_mode", 0) == 0 && node.outputs.size() <= 1) return;
  if (!draft.is_fixed(input(node, 0)) || node.int_attr("spatial", 1) == 0) unsupported("training mode");
  const std::string x = draft.add("reshape", {node.inputs[0], draft.list({0, 0, -1})});
  const auto mean_of = [&](const std::string& value) {
    return draft.add("reduce_mean", {value, draft.list({0, 2})});
  };
  const std::string mean = mean_of(x);
  const std::string centred = draft.add("sub", {x, mean});
  const std::string variance = mean_of(draft.add("mul", {centred, centred}));
  set_input(node, 3, draft.add("reshape", {mean, draft.list({-1})}));
  set_input(node, 4, draft.add("reshape", {variance, draft.list({-1})}));
  node.attrs.erase("training_mode");
  if (node.outputs.size() <= 1) return;
  const Names running(node.outputs.begin() + 1, node.outputs.end());
  draft.graph().nodes.push_back(blocker("BatchNormalization", "training mode", node.label(), {}, running));
  node.outputs.resize(1);
}

// With spatial = 0, each position has statistics of its own.
void upgrade_spatial(Draft& draft, Node& node) {
  const bool spatial = node.int_attr("spatial", 1) != 0;
  node.attrs.erase("spatial");
  if (spatial) return;
  Names inputs{merge_from(draft, input(node, 0), 1)};
  for (size_t i = 1; i < node.inputs.size(); ++i) inputs.push_back(merge_from(draft, input(node, i), 0));
  apply_reshaped(draft, node, std::move(inputs));
}

void cast_to_copy(Draft& /*draft*/, Node& node) {
  if (!node.has_attr("to")) invalid("attribute 'to' is missing");
  const DType dtype = to_dtype(node.int_attr("to", 0));
  become(node, "copy", node.inputs, {{"dtype", std::string(name_of(dtype))}});
}

void refuse_training_dropout(Draft& draft, Node& node) {
  const Tensor* training = node.has_input(2) ? draft.graph().constant(node.inputs[2]) : nullptr;
  if (training && training->count() == 1 && training->get_int(0) != 0) unsupported("training mode");
}

// Before opset 10 the mask has the type of the data.
void upgrade_dropout_mask(Draft& draft, Node& node) {
  if (!node.has_output(1)) return;
  const std::string mask = draft.fresh_name(node.outputs[1]);
  draft.append({.op = "cast_like",
                .inputs = {mask, input(node, 0)},
                .outputs = {node.outputs[1]},
                .origins = node.sources()});
  node.outputs[1] = mask;
}

auto dtype_from(const std::string& key) {
  return [=](Draft& /*draft*/, Node& node) {
    if (!node.has_attr(key)) return;
    const DType dtype = to_dtype(node.int_attr(key, 0));
    node.attrs.erase(key);
    node.attrs["dtype"] = std::string(name_of(dtype));
  };
}

void upgrade_pad_value(Draft& draft, Node& node) {
  const double value = node.float_attr("value", 0);
  node.attrs.erase("value");
  if (value == 0) return;
  set_input(node, 2,
            draft.add("cast_like", {draft.constant(Tensor::scalar(DType::float32, value)), input(node, 0)}));
}

void upgrade_even_split(Draft& /*draft*/, Node& node) {
  if (!node.has_input(1)) node.attrs["num_outputs"] = std::ssize(node.outputs);
}

// The old ops flatten everything from the axis on.
void upgrade_softmax(Draft& draft, Node& node) {
  const int64_t axis = node.int_attr("axis", 1);
  node.attrs["axis"] = std::max<int64_t>(axis, -1);
  if (axis != -1) apply_reshaped(draft, node, {merge_from(draft, input(node, 0), axis)});
}

// Opset 18 has one scale and bias a group.
void upgrade_group_norm(Draft& draft, Node& node) {
  const std::string channels =
      draft.add("shape", {input(node, 0)}, {{"start", int64_t{1}}, {"end", int64_t{2}}});
  for (const size_t index : {1, 2}) {
    const std::string repeats = draft.add("div", {channels, draft.add("shape", {input(node, index)})});
    const std::string column = draft.add("unsqueeze", {input(node, index), draft.list({1})});
    node.inputs[index] = draft.add("reshape", {draft.add("expand", {column, repeats}), draft.list({-1})});
  }
}

void upgrade_mode_names(Draft& /*draft*/, Node& node) {
  const std::string mode = node.string_attr("mode", "");
  if (mode == "bilinear" || mode == "bicubic") node.attrs["mode"] = mode.substr(2);
}

void upgrade_scales_attr(Draft& draft, Node& node) {
  const auto* scales =
      node.has_attr("scales") ? std::get_if<std::vector<double>>(&node.attrs.at("scales")) : nullptr;
  if (!scales) invalid("attribute 'scales' must be a list of numbers");
  set_input(node, 1, draft.constant(Tensor::from_doubles({DType::float32, {std::ssize(*scales)}}, *scales)));
  node.attrs.erase("scales");
}

void upsample_to_resize(Draft& /*draft*/, Node& node) {
  node.attrs["coordinate_transformation_mode"] = "asymmetric";
  node.attrs["nearest_mode"] = "floor";
  become(node, "resize", {input(node, 0), "", input(node, 1)}, node.attrs);
}

// Opset 10 does not say how "nearest" rounds. Its tests and ONNX Runtime round up along axes that shrink.
void upgrade_resize_10(Draft& draft, Node& node) {
  upsample_to_resize(draft, node);
  if (node.string_attr("mode", "nearest") != "nearest") return;
  const std::string scales = node.inputs[2];
  if (const Tensor* known = draft.graph().constant(scales)) {
    const std::vector<double> values = known->to_doubles();
    if (std::all_of(values.begin(), values.end(), [](double scale) { return scale >= 1; })) return;
  }
  Attrs shrink = node.attrs;
  shrink["nearest_mode"] = "ceil";
  node.inputs[0] =
      draft.add("resize", {node.inputs[0], "", draft.add("clamp", {scales}, {{"max", 1.0}})}, shrink);
  node.inputs[2] = draft.add("clamp", {scales}, {{"min", 1.0}});
}

// Opset 11 had no way to leave out roi and scales, and exporters still write empty tensors there.
void drop_empty_inputs(Draft& draft, Node& node) {
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    const Tensor* value = draft.graph().constant(node.inputs[i]);
    if (value && value->count() == 0) node.inputs[i].clear();
  }
}

// ONNX swapped the softcap and the mask within these opsets, and a file does not say which order it means.
void refuse_unclear_order(Draft& /*draft*/, Node& node) {
  const bool capped = node.float_attr("softcap", 0) > 0;
  const bool masked = node.has_input(3) || node.has_input(6) || node.int_attr("is_causal", 0) != 0;
  const bool shown_between = node.has_output(3) && node.int_attr("qk_matmul_output_mode", 0) == 1;
  if (shown_between ? capped || masked : capped && masked) {
    unsupported("the order of softcap and mask, on which ONNX's releases differ below opset 25");
  }
}

// Every row that matches applies, in this order. Versions that only add types or attributes need none.
const std::vector<Upgrade>& upgrades() {
  static const std::vector<Upgrade> table{
      {{"Add", "Sub", "Mul", "Div", "Pow", "And", "Or", "Xor", "Equal", "Greater", "Less", "Gemm"},
       7,
       upgrade_broadcast},
      {{"Attention"}, 25, refuse_unclear_order},
      {{"BatchNormalization", "Dropout"}, 7, require_is_test},
      {{"BatchNormalization"}, kEveryOpset, require_inference},
      {{"BatchNormalization"}, 9, upgrade_spatial},
      {{"BitCast"}, kEveryOpset, dtype_from("to")},
      {{"BlackmanWindow", "HammingWindow", "HannWindow", "MelWeightMatrix"},
       kEveryOpset,
       dtype_from("output_datatype")},
      {{"Cast", "Tile"}, 6, refuse_old_form},
      {{"Cast"}, kEveryOpset, cast_to_copy},
      {{"CastLike"}, kEveryOpset, drop_attr("saturate")},  // both concern only 8-bit floats
      {{"CastLike"}, kEveryOpset, drop_attr("round_mode")},
      {{"Clip"}, 11, old_default("min", -kLargestFloat)},
      {{"Clip"}, 11, old_default("max", kLargestFloat)},
      {{"Clip"}, 11, rename_op("clamp")},
      {{"Concat"}, 4, old_default("axis", int64_t{1})},
      {{"DFT"}, 20, old_default("axis", int64_t{1})},
      {{"DFT"}, 20, attr_to_input("axis", 2)},
      {{"Dropout"}, 10, upgrade_dropout_mask},
      {{"Dropout"}, 12, drop_attr("ratio")},
      {{"Dropout"}, kEveryOpset, refuse_training_dropout},
      {{"EyeLike"}, kEveryOpset, dtype_from("dtype")},
      {{"GlobalLpPool", "LpPool", "Pad"}, 2, refuse_old_form},
      {{"GridSample"}, 20, upgrade_mode_names},
      {{"GroupNormalization"}, 21, upgrade_group_norm},
      {{"HammingWindow"}, 29, old_default("alpha", 25.0 / 46)},
      {{"HammingWindow"}, 29, old_default("beta", 21.0 / 46)},
      {{"Hardmax", "LogSoftmax", "Softmax"}, 13, upgrade_softmax},
      {{"Optional"}, kEveryOpset, drop_attr("type")},
      {{"Pad"}, 11, attr_to_input("pads", 1)},
      {{"Pad"}, 11, upgrade_pad_value},
      {{"PRelu", "Upsample"}, 7, refuse_old_form},
      {{"Range"}, kEveryOpset, drop_attr("stash_type")},  // ranges are never accumulated in halves
      {{"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin",
        "ReduceProd", "ReduceSumSquare"},
       18,
       attr_to_input("axes", 1)},
      {{"ReduceSum", "Squeeze", "Unsqueeze"}, 13, attr_to_input("axes", 1)},
      {{"Reshape"}, 5, attr_to_input("shape", 1)},
      {{"Resize"}, 11, upgrade_resize_10},
      {{"Resize"}, kEveryOpset, drop_empty_inputs},
      {{"RoiAlign"}, 16, old_default("coordinate_transformation_mode", "output_half_pixel")},
      {{"Scan"}, 9, refuse_old_form},
      {{"Scatter"}, kEveryOpset, rename_op("scatter_elements")},
      {{"Selu"}, 6, old_default("alpha", 1.6732)},
      {{"Selu"}, 6, old_default("gamma", 1.0507)},
      {{"SequenceEmpty"}, kEveryOpset, drop_attr("dtype")},
      {{"SequenceEmpty"}, kEveryOpset, rename_op("sequence_construct")},
      {{"Slice"}, 10, attr_to_input("starts", 1)},
      {{"Slice"}, 10, attr_to_input("ends", 2)},
      {{"Slice"}, 10, attr_to_input("axes", 3)},
      {{"Split"}, 13, attr_to_input("split", 1)},
      {{"Split"}, 18, upgrade_even_split},
      {{"TopK"}, 10, attr_to_input("k", 1)},
      {{"Upsample"}, 9, upgrade_scales_attr},
      {{"Upsample"}, kEveryOpset, upgrade_mode_names},
      {{"Upsample"}, kEveryOpset, upsample_to_resize},
  };
  return table;
}

}  // namespace

std::string op_name(std::string_view op_type) {
  if (is_among(op_type, {"Col2Im", "HardSigmoid", "HardSwish", "PRelu"})) return to_lower(op_type);
  if (op_type == "IsNaN") return "is_nan";
  // A word starts at a capital that follows a small letter or a digit, or that ends a run of capitals.
  const auto is_upper = [&](size_t at) { return std::isupper(static_cast<unsigned char>(op_type[at])) != 0; };
  std::string name;
  for (size_t i = 0; i < op_type.size(); ++i) {
    if (i > 0 && is_upper(i) && (!is_upper(i - 1) || (i + 1 < op_type.size() && !is_upper(i + 1))))
      name += '_';
    name += op_type[i];
  }
  return to_lower(name);
}

void append_operator(Draft& draft, Node node, int64_t opset) {
  const std::string op_type = std::exchange(node.op, op_name(node.op));
  if (opset < 6) node.attrs.erase("consumed_inputs");  // a hint about memory
  if (node.string_attr("auto_pad", "absent").empty()) node.attrs.erase("auto_pad");
  for (const Upgrade& upgrade : upgrades()) {
    if (opset < upgrade.before && is_among(op_type, upgrade.op_types)) upgrade.apply(draft, node);
  }
  if (!find_schema(node.op)) unsupported("no such operator in vkfuse");
  draft.append(std::move(node));
}

}  // namespace vkfuse::onnx
