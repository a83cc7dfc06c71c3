#include "sizes/tracer.hpp"

#include "base/error.hpp"
#include "base/interruption.hpp"
#include "base/text.hpp"
#include "graph/branches.hpp"
#include "graph/builder.hpp"
#include "reference/reference.hpp"

namespace vkfuse::sizes {
namespace {

// Of the values that are computed here, and of those whose elements are followed.
constexpr int64_t kMostFolded = 4096;
constexpr int64_t kMostElements = 64;

void write_elements(const Sizes& elements, const Point& point, Tensor& tensor) {
  for (int64_t i = 0; i < std::ssize(elements); ++i) tensor.set_int(i, elements[i].at(point));
}

}  // namespace

Tracer::Tracer(const Graph& source, const Assumptions& assumed)
    : source_(&source),
      padding_{{.name = source.name, .constants = source.constants, .metadata = source.metadata}, assumed} {}

Padding Tracer::run() {
  Graph& graph = padding_.graph;
  for (const Input& input : source_->inputs) {
    const Sizes& sizes = padding_.assumed.inputs.at(input.name);
    const Shape shape = shape_at(sizes, padding_.assumed.capacity);
    graph.inputs.push_back({input.name, input.dtype, {shape.begin(), shape.end()}});
    graph.types[input.name] = {input.dtype, shape};
    set_dims(input.name, sizes);
  }
  std::deque<Node> shown;
  follow_branches(
      *source_, shown,
      [&](const Node& node) {
        allow_interruption();
        current_ = &node;
        visit(node);
      },
      [&](const Node& choice) -> const Tensor& {
        current_ = &choice;
        if (!constant(choice.inputs[0])) pin_symbols({});
        return *constant(choice.inputs[0]);
      });
  join_tails();
  for (const std::string& output : source_->outputs) {
    const std::string& value =
        padding_.outputs.try_emplace(output, PaddedOutput{output, dims(output)}).first->second.value;
    enter(value);
    if (!is_among(value, graph.outputs)) graph.outputs.push_back(value);
  }
  graph.types.clear();
  return std::move(padding_);
}

// Each output may cost a dispatch, and a language model has two a layer.
void Tracer::join_tails() {
  std::map<std::string, std::vector<PaddedOutput*>> by_type;
  for (auto& [name, output] : padding_.outputs)
    by_type[to_string(padding_.graph.type_of(output.value))].push_back(&output);
  for (const auto& [type, outputs] : by_type) {
    Shape shape = capacities(outputs[0]->dims);
    Names parts;
    for (PaddedOutput* output : outputs) {
      output->offset = std::ssize(parts) * element_count(shape);
      parts.push_back(output->value);
    }
    shape[0] *= std::ssize(parts);
    const std::string all = add("concat", parts, {shape.begin(), shape.end()}, {{"axis", int64_t{0}}});
    for (PaddedOutput* output : outputs) output->value = all;
  }
}

void Tracer::visit(Node node) {
  for (std::string& input : node.inputs) {
    const std::optional<Node> slice = preferred_.contains(input) ? std::nullopt : slice_behind(input);
    if (slice && preferred_.contains(slice->inputs[0]))
      prefer(input, sliced_alike(*slice, preferred_.at(slice->inputs[0])));
    if (const auto better = preferred_.find(input); better != preferred_.end()) input = better->second;
  }
  check_node(node);
  if (fold(node) || trace_arithmetic(*this, node)) return;
  const Schema& schema = schema_of(node.op);
  bool varies = false;
  for (size_t i = 0; i < node.inputs.size(); ++i)
    varies |= node.has_input(i) && (any_varies(dims(node.inputs[i])) ||
                                    (schema.is_static(i) && elements_.contains(node.inputs[i])));
  const auto rules = {trace_move, trace_view, trace_gather, trace_scatter,  trace_norm,
                      trace_sum,  trace_item, trace_window, trace_attention};
  if (!varies || std::ranges::none_of(rules, [&](const auto rule) { return rule(*this, node); }))
    emit_fixed(node);
}

bool Tracer::fold(const Node& node) {
  std::vector<const Tensor*> operands;
  for (const std::string& input : node.inputs) {
    if (!operands.emplace_back(constant(input)) && !input.empty()) return false;
  }
  const auto is_large = [](const TensorType& type) { return type.count() > kMostFolded; };
  if (std::ranges::any_of(output_types(NodeView(node, padding_.graph)), is_large)) return false;
  const std::vector<Tensor> results = evaluate_node(node, operands);
  for (size_t i = 0; i < results.size(); ++i) {
    if (node.has_output(i)) padding_.graph.constants[node.outputs[i]] = results[i];
  }
  return true;
}

// Sizes

void Tracer::pin_symbols(const std::set<size_t>& symbols) const {
  const Assumptions& assumed = padding_.assumed;
  std::set<size_t> chosen = symbols;
  for (const auto& [name, sizes] : assumed.inputs) {
    for (const Size& size : symbols.empty() ? sizes : Sizes()) chosen.merge(size.symbols());
  }
  Revision revision{{}, assumed.capacity, describe(*current_)};
  for (const size_t symbol : chosen) revision.symbols[symbol] = assumed.live[symbol];
  throw revision;  // NOLINT(hicpp-exception-baseclass)
}

void Tracer::pin(const Sizes& sizes) const {
  std::set<size_t> symbols;
  for (const Size& size : sizes) symbols.merge(size.symbols());
  if (!symbols.empty()) pin_symbols(symbols);
}

// The graph is written at the capacity, which must so take the same way as the live point. If it does not, as
// beyond a model's longest sentence, a smaller one may.
void Tracer::assume(const Condition& condition) {
  if (!condition.size.varies() ||
      !assumed_.insert(fmt::format("{} {}", static_cast<int>(condition.kind), condition.size.text())).second)
    return;
  const Assumptions& assumed = padding_.assumed;
  if (condition.holds(assumed.capacity)) return padding_.conditions.push_back(condition);
  for (const size_t symbol : condition.size.symbols()) {
    Point smaller = assumed.capacity;
    const int64_t least =
        assumed.live[symbol] <= smaller[symbol] ? std::max<int64_t>(assumed.live[symbol], 2) : 2;
    while (--smaller[symbol] >= least) {
      const auto holds = [&](const Condition& other) { return other.holds(smaller); };
      if (holds(condition) && std::ranges::all_of(padding_.conditions, holds)) throw Revision{{}, smaller};
    }
  }
  pin({condition.size});
}

bool Tracer::decide(const Condition& yes, const Condition& no) {
  const bool holds = yes.holds(padding_.assumed.live);
  assume(holds ? yes : no);
  return holds;
}

bool Tracer::is_zero(const Size& size) {
  return decide({Condition::Kind::zero, size}, {Condition::Kind::not_zero, size});
}

bool Tracer::at_least(const Size& a, const Size& b) {
  return decide({Condition::Kind::not_negative, a - b}, {Condition::Kind::not_negative, b - a - 1});
}

// A tie goes the way of the capacity, or else of the smaller sizes below it.
Size Tracer::min(const Size& a, const Size& b) {
  const int64_t lead = (a - b).at(padding_.assumed.live);
  const int64_t later = lead != 0 ? lead : capacity(a - b);
  const bool takes_b = later != 0 ? later > 0 : b.varies();
  assume({Condition::Kind::not_negative, takes_b ? a - b : b - a});
  return takes_b ? b : a;
}

void Tracer::require_at_least(const Size& a, const Size& b) {
  if (!at_least(a, b)) pin_symbols((a - b).symbols());
}

void Tracer::require_equal(const Size& a, const Size& b) {
  const Size difference = a - b;
  const Assumptions& assumed = padding_.assumed;
  if (difference.at(assumed.live) != 0) pin_symbols(difference.symbols());
  const std::set<size_t> symbols = difference.symbols();
  if (symbols.empty()) return;
  const size_t largest = std::ranges::max(symbols, {}, [&](size_t symbol) { return assumed.live[symbol]; });
  if (const std::optional<Size> value = difference.solved_for(largest))
    throw Revision{{{largest, *value}}, assumed.capacity, describe(*current_)};
  assume({Condition::Kind::zero, difference});
}

Sizes Tracer::broadcast(Sizes a, Sizes b) {
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (size_t axis = 0; axis < a.size(); ++axis) {
    const Point& live = padding_.assumed.live;
    if (a[axis] == 1 || (b[axis] != 1 && a[axis].at(live) == 1)) std::swap(a[axis], b[axis]);
    if (b[axis] != 1) require_equal(b[axis], b[axis].at(live) == a[axis].at(live) ? a[axis] : 1);
  }
  return a;
}

// Values

const Sizes& Tracer::dims(const std::string& value) {
  if (const auto known = dims_.find(value); known != dims_.end()) return known->second;
  const Shape& shape = padding_.graph.shape_of(value);
  return dims_[value] = {shape.begin(), shape.end()};
}

void Tracer::set_dims(const std::string& value, const Sizes& dims) {
  dims_[value] = dims;
  for (const Size& size : dims) {
    assume({Condition::Kind::not_negative, size});
    assume({Condition::Kind::not_negative, capacity(size) - size});
  }
}

std::optional<Sizes> Tracer::elements(const std::string& value) const {
  if (const auto known = elements_.find(value); known != elements_.end()) return known->second;
  const Tensor* tensor = constant(value);
  if (!tensor || tensor->count() > kMostElements) return std::nullopt;
  const auto is_whole = [](double number) {
    return std::abs(number) <= 0x1p24 && number == std::trunc(number);
  };
  if (is_float(tensor->dtype()) && !std::ranges::all_of(tensor->to_doubles(), is_whole)) return std::nullopt;
  const Ints numbers = tensor->to_ints();
  return Sizes(numbers.begin(), numbers.end());
}

// The elements must be numbers that their type holds exactly.
void Tracer::define(const std::string& value, const TensorType& type, const Sizes& elements) {
  if (!any_varies(elements))
    return write_elements(elements, {}, padding_.graph.constants[value] = Tensor(type));
  const int64_t largest = type.dtype == DType::int32     ? INT32_MAX
                          : type.dtype == DType::float32 ? 1 << 24
                          : type.dtype == DType::float16 ? 2048
                                                         : 0;
  for (const Size& element : elements) {
    if (!element.varies() || type.dtype == DType::int64 || type.dtype == DType::float64) continue;
    if (largest == 0) pin({element});
    require_at_least(largest, element);
    require_at_least(element, -largest);
  }
  padding_.graph.types[value] = type;
  elements_[value] = elements;
}

Sizes Tracer::listed(const Node& node, size_t input, const Ints& fallback) {
  if (!node.has_input(input)) return {fallback.begin(), fallback.end()};
  if (const std::optional<Sizes> known = elements(node.inputs[input])) return *known;
  pin_symbols(constant(node.inputs[input]) ? std::set<size_t>() : in_data_);
}

const Node* Tracer::producer(const std::string& value) const {
  const auto found = producers_.find(value);
  return found == producers_.end() ? nullptr : &padding_.graph.nodes[found->second];
}

NodeView Tracer::view(const Node& node) {
  for (const size_t input : schema_of(node.op).static_inputs) {
    if (node.has_input(input) && !constant(node.inputs[input])) pin(listed(node, input));
  }
  return {node, padding_.graph};
}

Node Tracer::at_capacity(Node node) {
  for (const size_t input : schema_of(node.op).static_inputs) {
    if (!node.has_input(input) || constant(node.inputs[input])) continue;
    const Sizes sizes = listed(node, input);
    Tensor numbers(padding_.graph.type_of(node.inputs[input]));
    write_elements(sizes, padding_.assumed.capacity, numbers);
    padding_.graph.constants[node.inputs[input] = fresh("capacity")] = numbers;
  }
  return node;
}

// The padded graph

std::string Tracer::fresh(const std::string& stem) {
  return fmt::format("{}.{}#{}", current_->label(), stem, ++helpers_);
}

void Tracer::enter(const std::string& value) {
  const auto known = elements_.find(value);
  if (known == elements_.end() || !entered_.insert(value).second) return;
  const TensorType& type = padding_.graph.type_of(value);
  for (const Size& element : known->second) in_data_.merge(element.symbols());
  padding_.graph.inputs.push_back({value, type.dtype, {type.shape.begin(), type.shape.end()}});
  padding_.tables.push_back({value, type, std::bind_front(write_elements, known->second)});
}

std::vector<TensorType> Tracer::append(Node node) {
  Graph& graph = padding_.graph;
  node = at_capacity(std::move(node));
  for (const std::string& input : node.inputs) enter(input);
  std::vector<TensorType> types = output_types(NodeView(node, graph));
  for (size_t i = 0; i < types.size(); ++i) {
    if (!node.has_output(i)) continue;
    graph.types[node.outputs[i]] = types[i];
    producers_[node.outputs[i]] = graph.nodes.size();
  }
  graph.nodes.push_back(std::move(node));
  return types;
}

// The operator's own inference checks the rule's.
void Tracer::emit(Node node, const Sizes& dims) {
  const Names outputs = node.outputs;
  const std::vector<TensorType> types = append(std::move(node));
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].empty()) continue;
    if (types[i].shape != shape_at(dims, padding_.assumed.capacity)) pin_symbols({});
    set_dims(outputs[i], dims);
  }
}

void Tracer::emit_fixed(const Node& node) {
  Sizes read;
  for (const std::string& input : node.inputs) {
    if (!input.empty()) std::ranges::copy(dims(input), std::back_inserter(read));
  }
  pin(read);
  view(node);
  append(node);
}

std::string Tracer::add(std::string op, Names inputs, const Sizes& dims, Attrs attrs) {
  std::string output = fresh(op);
  emit({std::move(op),
        std::move(inputs),
        {output},
        std::move(attrs),
        {},
        {},
        current_->sources(),
        current_->keep_fp32},
       dims);
  return output;
}

std::string Tracer::apply(std::string op, Names inputs, Attrs attrs, std::string output) {
  if (output.empty()) output = fresh(op);
  visit({std::move(op),
         std::move(inputs),
         {output},
         std::move(attrs),
         {},
         {},
         current_->sources(),
         current_->keep_fp32});
  return output;
}

std::string Tracer::cast(const std::string& value, DType to) {
  return dtype(value) == to ? value : apply("copy", {value}, {{"dtype", std::string(name_of(to))}});
}

std::string Tracer::scalar(DType dtype, double value) {
  std::string name = fresh("constant");
  padding_.graph.constants[name] = Tensor::scalar(dtype, value);
  return name;
}

std::string Tracer::list(const Sizes& sizes) {
  std::string name = fresh("sizes");
  define(name, {DType::int64, {std::ssize(sizes)}}, sizes);
  return name;
}

std::string Tracer::reshaped(const std::string& value, const Sizes& dims) {
  return add("reshape", {value, list(dims)}, dims, {{"allowzero", int64_t{1}}});
}

std::string Tracer::table(const std::string& key, DType dtype, const Sizes& dims,
                          std::function<void(const Point&, Tensor&)> fill) {
  const Shape shape = shape_at(dims, padding_.assumed.capacity);
  std::string& name = made_[fmt::format("{} {}", key, to_string(TensorType{dtype, shape}))];
  if (!name.empty()) return name;
  name = fresh("table");
  for (const Size& size : dims) in_data_.merge(size.symbols());
  padding_.graph.inputs.push_back({name, dtype, {shape.begin(), shape.end()}});
  padding_.tables.push_back({name, padding_.graph.types[name] = {dtype, shape}, std::move(fill)});
  if (!is_float(dtype)) padding_.zero_padded.insert(name);
  set_dims(name, dims);
  return name;
}

std::optional<Node> Tracer::slice_behind(const std::string& value) const {
  const Node* node = producer(value);
  if (node && node->op == "identity") node = producer(node->inputs[0]);
  return node && node->op == "slice" ? std::optional(*node) : std::nullopt;
}

std::string Tracer::sliced_alike(Node slice, const std::string& other) {
  slice.inputs[0] = other;
  return add("slice", slice.inputs, Sizes(dims(slice.outputs[0])), slice.attrs);
}

std::string Tracer::masked(const std::string& value, const std::vector<size_t>& axes, double fill) {
  const Sizes sizes = dims(value);
  if (fill == 0 && (padding_.zero_padded.contains(value) || padding_.assumed.inputs.contains(value))) {
    padding_.zero_padded.insert(value);
    return value;
  }
  const auto key = [&](const std::string& name) {
    return fmt::format("{} {} {}", fill, fmt::join(axes, ","), name);
  };
  if (const auto known = made_.find(key(value)); known != made_.end()) return known->second;
  // The kernel that makes a value can mask it too, and its parts then stay views.
  const std::optional<Node> slice = slice_behind(value);
  const auto is_whole = [&](size_t axis) {
    return sizes[axis].varies() && dims(slice->inputs[0])[axis] == sizes[axis];
  };
  if (slice && !axes.empty() && std::ranges::all_of(axes, is_whole)) {
    const std::string whole = masked(slice->inputs[0], axes, fill);
    prefer(slice->inputs[0], whole);
    const std::string part = sliced_alike(*slice, whole);
    return made_[key(value)] = made_[key(part)] = part;
  }
  std::string result = value;
  for (const size_t axis : axes) {
    if (!sizes[axis].varies()) continue;
    Sizes column(sizes.size() - axis, 1);
    column[0] = sizes[axis];
    const std::string is_live =
        table("live " + column[0].text(), DType::boolean, column,
              [size = column[0]](const Point& point, Tensor& mask) {
                std::ranges::fill(mask.writable_values<uint8_t>().first(size.at(point)), 1);
              });
    result = add("where", {is_live, result, scalar(dtype(value), fill)}, sizes);
  }
  return made_[key(value)] = made_[key(result)] = result;
}

void Tracer::finish(const Node& node, const std::string& value, size_t output) {
  emit({"identity", {value}, {node.outputs[output]}, {}, {}, {}, node.sources(), node.keep_fp32},
       Sizes(dims(value)));
}

void Tracer::prefer(const std::string& value, const std::string& by) {
  if (by != value) preferred_[value] = by;
}

void Tracer::note_append(const std::string& output, const std::string& input, const std::string& tail,
                         size_t axis) {
  const auto carried = padding_.assumed.carried.find(output);
  if (padding_.assumed.carried.count(output) == 1 && carried->second == input)
    padding_.outputs[output] = {tail, dims(tail), axis};
}

}  // namespace vkfuse::sizes
