#include "formats/onnx/sequences.hpp"

#include "base/error.hpp"

namespace vkfuse::onnx {
namespace {

// Each insertion copies the list.
constexpr size_t kLongestSequence = 256;

// One item of a SplitToSequence, or an empty name. How many there are may depend on a shape, so the item's
// start is gathered from a list of all starts, which fails for a position past the end.
std::string part_of(Draft& draft, const Node& split, int64_t position) {
  const Tensor one = Tensor::scalar(DType::int64, 1);
  const Tensor* sizes = split.has_input(1) ? draft.graph().constant(split.inputs[1]) : &one;
  if (!sizes) return {};
  const auto scalar = [&](int64_t value) { return draft.constant(Tensor::list({value}).reshaped({})); };
  const std::string& whole = split.inputs[0];
  const std::string axis = draft.list({split.int_attr("axis", 0)});
  const std::string at = draft.list({position});
  std::string size = draft.constant(sizes->cast(DType::int64));
  std::string starts;
  if (sizes->shape().empty()) {
    if (sizes->get_int(0) < 1) invalid("its sequence was split into parts of {} elements", sizes->get_int(0));
    starts = draft.add("range", {scalar(0), draft.add("gather", {draft.add("shape", {whole}), axis}), size});
  } else {
    starts = draft.add("cum_sum", {size, scalar(0)}, {{"exclusive", int64_t{1}}});
    size = draft.add("gather", {size, at});
  }
  const std::string begin = draft.add("gather", {starts, at});
  const std::string part = draft.add("slice", {whole, begin, draft.add("add", {begin, size}), axis});
  return split.has_input(1) || split.int_attr("keepdims", 1) != 0 ? part : draft.add("squeeze", {part, axis});
}

}  // namespace

bool Sequences::resolve(const Node& node) {
  if (node.outputs.size() != 1) return false;
  if (node.op == "SequenceEmpty" || node.op == "SequenceConstruct") note(node, node.inputs);
  if (!node.has_input(0)) return false;
  if (node.op == "SplitToSequence") splits_[node.outputs[0]] = node;
  if (node.op == "SequenceAt" && node.has_input(1)) {
    const Tensor* position = draft_->graph().constant(node.inputs[1]);
    return position && position->count() == 1 && take_item(node, position->get_int(0));
  }
  if (const auto split = splits_.find(node.inputs[0]);
      split != splits_.end() && node.op == "ConcatFromSequence") {
    Attrs attrs = node.attrs;
    attrs["split_axis"] = split->second.int_attr("axis", 0);
    attrs["keepdims"] = split->second.int_attr("keepdims", 1);
    draft_->append({"concat_of_split", split->second.inputs, node.outputs, attrs, node.name});
    return true;
  }
  if (!is_known(node.inputs[0])) return false;
  if (node.op == "SequenceInsert" && node.has_input(1) && !node.has_input(2)) {
    Names items = items_.at(node.inputs[0]);
    items.push_back(node.inputs[1]);
    note(node, std::move(items));
  }
  if (node.op != "ConcatFromSequence") return false;
  concatenate(node, items_.at(node.inputs[0]));
  return true;
}

bool Sequences::take_item(const Node& node, int64_t position) {
  std::string item;
  if (const auto split = splits_.find(node.inputs[0]); split != splits_.end()) {
    item = part_of(*draft_, split->second, position);
  } else if (const auto known = items_.find(node.inputs[0]); known != items_.end()) {
    const int64_t count = std::ssize(known->second);
    if (position < -count || position >= count) return false;
    item = known->second[(position + count) % count];
  }
  if (item.empty()) return false;
  draft_->append({.op = "identity", .inputs = {item}, .outputs = node.outputs, .name = node.name});
  return true;
}

void Sequences::note(const Node& node, Names items) {
  if (items.size() <= kLongestSequence) items_[node.outputs[0]] = std::move(items);
}

void Sequences::concatenate(const Node& node, Names items) {
  const int64_t axis = node.int_attr("axis", 0);
  if (node.int_attr("new_axis", 0) != 0) {
    for (std::string& item : items) item = draft_->add("unsqueeze", {item, draft_->list({axis})});
  }
  // Exporters leave this case in branches that are never taken.
  if (items.empty()) items.push_back(draft_->constant(Tensor()));
  draft_->append({.op = "concat",
                  .inputs = std::move(items),
                  .outputs = node.outputs,
                  .attrs = {{"axis", axis}},
                  .name = node.name});
}

}  // namespace vkfuse::onnx
