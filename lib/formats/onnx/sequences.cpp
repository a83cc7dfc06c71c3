#include "formats/onnx/sequences.hpp"

namespace vkfuse::onnx {
namespace {

// Each insertion copies the list.
constexpr size_t kLongestSequence = 256;

// One item of a SplitToSequence whose sizes are constants, or an empty name.
std::string part_of(Draft& draft, const Node& split, int64_t position) {
  const Tensor one = Tensor::scalar(DType::int64, 1);
  const Tensor* sizes = split.has_input(1) ? draft.graph().constant(split.inputs[1]) : &one;
  if (!sizes || position < 0 || position > kMaxElements) return {};
  const bool even = sizes->shape().empty();
  if (!even && position >= sizes->count()) return {};
  const auto size_of_part = [&](int64_t index) { return element_count({sizes->get_int(even ? 0 : index)}); };
  int64_t begin = even ? element_count({position, size_of_part(0)}) : 0;
  for (int64_t i = 0; !even && i < position; ++i) begin = element_count({begin + size_of_part(i)});
  const std::string axis = draft.list({split.int_attr("axis", 0)});
  const std::string part = draft.add(
      "slice", {split.inputs[0], draft.list({begin}), draft.list({begin + size_of_part(position)}), axis});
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
    if (position >= -count && position < count) item = known->second[(position + count) % count];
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
