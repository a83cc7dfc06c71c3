#include "formats/onnx/loops.hpp"

#include "base/error.hpp"
#include "formats/onnx/expansion.hpp"
#include "formats/onnx/tensors.hpp"

namespace vkfuse::onnx {
namespace {

class LoopWriter {
 public:
  // `carried` are the first values, and `collected` the number of sequences that grow beside them.
  LoopWriter(Expansion& e, const std::string& trips, const std::string& condition, Names carried,
             size_t collected)
      : e_(&e), outer_trip_(e.draft().loop_trip()), carried_(carried.size()) {
    for (size_t i = 0; i < collected; ++i) carried.push_back(e.add("sequence_construct", {}));
    carried.insert(carried.begin(),
                   {trips.empty() ? e.scalar(INT64_MAX) : trips,
                    condition.empty() ? e.draft().constant(Tensor::scalar(DType::boolean, 1)) : condition});
    begun_ = add_node("loop_begin", carried, carried.size());
    e.draft().set_loop_trip(trip());
  }

  const std::string& trip() const { return begun_[0]; }
  const std::string& condition() const { return begun_[1]; }
  Names values() const { return {begun_.begin() + 2, begun_.begin() + 2 + static_cast<ptrdiff_t>(carried_)}; }

  // `results` are the next values, and then an item for each sequence. Returns what they are in the end.
  Names end(const std::string& next_condition, Names results) {
    e_->draft().begin_node(e_->node().label());
    e_->draft().set_loop_trip(outer_trip_);
    for (size_t i = carried_; i < results.size(); ++i)
      results[i] = e_->add("sequence_insert", {begun_[2 + i], results[i]});
    results.insert(results.begin(), {trip(), next_condition});
    return add_node("loop_end", results, results.size() - 2);
  }

 private:
  Names add_node(const char* op, const Names& inputs, size_t count) const {
    Node node{.op = op, .inputs = inputs, .origins = {e_->node().label()}};
    while (node.outputs.size() < count)
      node.outputs.push_back(e_->draft().fresh_name(e_->node().label() + "." + op));
    e_->draft().append(node);
    return node.outputs;
  }

  Expansion* e_;
  std::string outer_trip_;
  size_t carried_;
  Names begun_;
};

// With no trip at all, only the body's declaration tells the type.
std::string stacked(Expansion& e, const std::string& sequence, const ValueInfoProto& item, int64_t axis) {
  TensorType none{item.elem_type == 0 ? DType::float32 : to_dtype(item.elem_type), {}};
  for (const Dim& dim : item.dims.value_or(std::vector<Dim>()))
    none.shape.push_back(is_open(dim) ? 0 : std::max<int64_t>(std::get<int64_t>(dim), 0));
  const size_t at = item.dims ? normalize_axis(axis, none.rank() + 1) : 0;
  none.shape.insert(none.shape.begin() + static_cast<ptrdiff_t>(at), 0);
  return e.add("concat_from_sequence", {sequence, e.draft().constant(Tensor(none))},
               {{"axis", axis}, {"new_axis", 1}});
}

Names inputs_between(Expansion& e, size_t begin, size_t end) {
  Names names;
  for (size_t i = begin; i < end; ++i) names.push_back(e.input(i));
  return names;
}

Names write_loop(Expansion& e, const GraphProto& body, const BodyInliner& inline_body) {
  const Names carried = inputs_between(e, 2, e.node().inputs.size());
  if (body.outputs.size() <= carried.size())
    invalid("its body needs {} results, but has {}", carried.size() + 1, body.outputs.size());
  LoopWriter loop(e, e.optional(0), e.optional(1), carried, body.outputs.size() - 1 - carried.size());
  Names arguments = loop.values();
  arguments.insert(arguments.begin(), {loop.trip(), loop.condition()});
  // ONNX Runtime gives the trip and the condition the rank that the body declares.
  for (size_t i = 0; i < std::min<size_t>(2, body.inputs.size()); ++i) {
    if (const auto& dims = body.inputs[i].dims; dims && !dims->empty())
      arguments[i] = e.reshape(arguments[i], {1});
  }
  const Names results = inline_body(arguments);
  Names finals = loop.end(results[0], {results.begin() + 1, results.end()});
  for (size_t i = carried.size(); i < finals.size(); ++i)
    finals[i] = stacked(e, finals[i], body.output_types[i + 1], 0);
  return finals;
}

Names write_scan(Expansion& e, const GraphProto& body, const BodyInliner& inline_body) {
  const size_t all = e.node().inputs.size();
  const auto scanned = static_cast<size_t>(e.integer("num_scan_inputs"));
  if (scanned < 1 || scanned > all || body.outputs.size() < all - scanned)
    invalid("it cannot scan {} of {} inputs", scanned, all);
  const size_t carried = all - scanned;
  const auto setting = [&](const char* key, size_t i) {
    const Ints values = e.integers(key);
    return i < values.size() ? values[i] : 0;
  };
  LoopWriter loop(e, e.size(e.input(carried), setting("scan_input_axes", 0)), "",
                  inputs_between(e, 0, carried), body.outputs.size() - carried);
  Names arguments = loop.values();
  for (size_t i = 0; i < scanned; ++i) {
    const std::string items = e.add("split_to_sequence", {e.input(carried + i)},
                                    {{"axis", setting("scan_input_axes", i)}, {"keepdims", 0}});
    const bool backward = setting("scan_input_directions", i) != 0;
    arguments.push_back(e.add("sequence_at", {items, loop.trip()}, {{"from_end", int64_t{backward}}}));
  }
  e.attrs({"scan_output_axes", "scan_output_directions"});
  Names finals = loop.end(loop.condition(), inline_body(arguments));
  for (size_t i = carried; i < finals.size(); ++i) {
    const int64_t axis = setting("scan_output_axes", i - carried);
    finals[i] = stacked(e, finals[i], body.output_types[i], axis);
    if (setting("scan_output_directions", i - carried) != 0)
      finals[i] =
          e.add("slice", {finals[i], e.list({-1}), e.list({INT64_MIN}), e.list({axis}), e.list({-1})});
  }
  return finals;
}

Names write_sequence_map(Expansion& e, const GraphProto& body, const BodyInliner& inline_body) {
  LoopWriter loop(e, e.add("sequence_length", {e.input(0)}), "", {}, body.outputs.size());
  Names arguments = inputs_between(e, 0, e.node().inputs.size());
  for (std::string& argument : arguments)
    argument = e.add("sequence_at", {argument, loop.trip()}, {{"passes_tensors", 1}});
  return loop.end(loop.condition(), inline_body(arguments));
}

}  // namespace

void append_loop(Draft& draft, const Node& node, const GraphProto& body, const BodyInliner& inline_body) {
  Expansion expansion(draft, node);
  expansion.attrs({"body"});
  const auto write = node.op == "Loop" ? write_loop : node.op == "Scan" ? write_scan : write_sequence_map;
  expansion.finish(write(expansion, body, inline_body));
}

}  // namespace vkfuse::onnx
