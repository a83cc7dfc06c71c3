#include "session/binding.hpp"

#include <algorithm>
#include <random>
#include <regex>
#include <set>
#include <unordered_set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/wording.hpp"
#include "formats/cut.hpp"
#include "formats/tensor_file.hpp"
#include "graph/branches.hpp"
#include "plan/index_checks.hpp"
#include "reference/reference.hpp"
#include "script/outline.hpp"
#include "session/state.hpp"

namespace vkfuse {
namespace {

// Exporters give these names to dimensions that have nothing to do with each other.
bool is_anonymous(const std::string& name) {
  return name.empty() || name == "?" || name == "None" || name == "-1";
}

// Returns whether any input had it. The `spared` inputs have sizes of their own.
bool bind_dimension(Graph& graph, const Dim& open, int64_t size, const Tensors& spared = {}) {
  bool found = false;
  for (Input& input : graph.inputs) {
    for (Dim& dim : input.dims) {
      if (dim != open || spared.contains(input.name)) continue;
      dim = size;
      found = true;
    }
  }
  return found;
}

// Exporters give one name to sizes that differ, so a name binds only the inputs that have no value.
void bind_input_shape(Graph& graph, Input& input, const Shape& shape, const Tensors& given = {}) {
  element_count(shape);  // throws if it is absurd
  if (!allows(input, shape))
    invalid("input '{}' is {}, so it cannot be {}", input.name, declared_type(input), to_string(shape));
  const std::vector<Dim> declared = std::exchange(input.dims, {shape.begin(), shape.end()});
  input.has_rank = true;
  for (size_t axis = 0; axis < declared.size(); ++axis) {
    if (is_open(declared[axis]) && !is_anonymous(std::get<std::string>(declared[axis])))
      bind_dimension(graph, declared[axis], shape[axis], given);
  }
}

void require_bound(const Graph& graph) {
  Names open;
  Names flags;
  for (const Input& input : graph.inputs) {
    if (!is_open(input)) continue;
    Names sizes;
    for (const Dim& dim : input.dims)
      sizes.push_back(std::to_string(is_open(dim) ? 1 : std::get<int64_t>(dim)));
    open.push_back(fmt::format("input '{}' is {}", input.name, declared_type(input)));
    flags.push_back(fmt::format("{}={}", input.name, input.has_rank ? join(sizes, "x") : "1x3x224x224"));
  }
  if (open.empty()) return;
  fail(ErrorKind::usage, "{}; bind each open dimension, as in {}, or give the input itself", join(open, ", "),
       spelled("shape", flags));
}

// The least and the greatest shape of "1x3x32..960x32..960".
std::pair<Shape, Shape> parse_extremes(const std::string& text) {
  static const std::regex range(R"((\d{1,18})\.\.(\d{1,18}))");
  try {
    return {parse_shape(std::regex_replace(text, range, "$1")),
            parse_shape(std::regex_replace(text, range, "$2"))};
  } catch (const Error&) {
    fail(ErrorKind::usage,
         "'{}' is not a shape; write one as 1x3x224x224, or with ranges as 1x3x32..960x32..960", text);
  }
}

void set_range(Graph& graph, const std::string& dimension, int64_t least, int64_t most) {
  if (least > most) fail(ErrorKind::usage, "the range {}..{} of '{}' is empty", least, most, dimension);
  element_count({most});
  if (least == most) bind_dimension(graph, dimension, most);
  if (least < most) graph.ranges[dimension] = {least, most};
}

void apply_ranges(Graph& graph, const std::string& name, const Shape& least, const Shape& most) {
  const auto input = std::ranges::find(graph.inputs, name, &Input::name);
  if (input == graph.inputs.end()) {
    Graph trial{.inputs = graph.inputs};
    bind_shape(trial, name, most);
    return set_range(graph, name, least[0], most[0]);
  }
  for (const Shape& end : {least, most}) {
    Graph trial{.inputs = {*input}};
    bind_shape(trial, name, end);
  }
  if (!std::exchange(input->has_rank, true)) input->dims.assign(most.size(), "");
  for (size_t axis = 0; axis < most.size(); ++axis) {
    auto* open = std::get_if<std::string>(&input->dims[axis]);
    if (open && is_anonymous(*open)) *open = fmt::format("{}.{}", name, axis);
    if (open) set_range(graph, std::string(*open), least[axis], most[axis]);
  }
}

void apply_shape_flag(Graph& graph, const std::string& flag) {
  const size_t equals = flag.rfind('=');
  if (equals == std::string::npos && graph.inputs.size() != 1)
    fail(ErrorKind::usage, "{} needs the input's name, as in NAME={}", spelled("shape", {flag}), flag);
  const std::string name = equals == std::string::npos ? graph.inputs.front().name : flag.substr(0, equals);
  auto [least, most] = parse_extremes(flag.substr(equals + 1));
  // Two numbers for a dimension are its range, as Python's (1, 512) comes.
  if (least == most && most.size() == 2 && !is_among(name, input_names(graph))) {
    least.pop_back();
    most.erase(most.begin());
  }
  least == most ? bind_shape(graph, name, most) : apply_ranges(graph, name, least, most);
}

void keep_in_fp32(Graph& graph, const Names& names) {
  const std::set<std::string> known = mark_for_fp32(graph, names);
  for (const std::string& name : names) {
    if (known.contains(name)) continue;
    fail(ErrorKind::usage, "cannot keep '{}' in fp32: no node has that name, output or op{}", name,
         did_you_mean(name, {known.begin(), known.end()}));
  }
}

}  // namespace

Names input_names(const Graph& graph) {
  Names names;
  for (const Input& input : graph.inputs) names.push_back(input.name);
  return names;
}

const Input& find_input(const Graph& graph, const std::string& name) {
  for (const Input& input : graph.inputs) {
    if (input.name == name) return input;
  }
  const Names names = input_names(graph);
  fail(ErrorKind::usage, "the model has no input '{}', only [{}]{}", name, join(names, ", "),
       did_you_mean(name, names));
}

void bind_shape(Graph& graph, const std::string& name, const Shape& shape) {
  for (Input& input : graph.inputs) {
    if (input.name == name) return bind_input_shape(graph, input, shape);
  }
  if (shape.size() != 1 || !bind_dimension(graph, name, element_count(shape))) find_input(graph, name);
}

const std::string* name_in(const std::string& flag, const Names& names) {
  const std::string* longest = nullptr;
  for (const std::string& name : names) {
    if (flag.starts_with(name + '=') && (!longest || name.size() > longest->size())) longest = &name;
  }
  return longest;
}

void apply_options(Graph& graph, const Options& options, const Names& dropped_inputs) {
  for (const std::string& shape : options.list("shape")) {
    if (name_in(shape, dropped_inputs) == nullptr) apply_shape_flag(graph, shape);
  }
  keep_in_fp32(graph, options.list("keep-fp32"));
  for (const Carried& value : carried_values(graph, options))
    std::ranges::find(graph.inputs, value.input().name, &Input::name)->is_carried = true;
}

std::set<std::string> mark_for_fp32(Graph& graph, const Names& names) {
  if (names.empty()) return {};
  const std::set<std::string> wanted(names.begin(), names.end());
  std::set<std::string> known;
  const auto mark = [&](Node& node, bool inherited) {
    Names keys = node.sources();
    keys.insert(keys.end(), node.outputs.begin(), node.outputs.end());
    keys.push_back(node.op);
    known.insert(keys.begin(), keys.end());
    const bool named =
        std::any_of(keys.begin(), keys.end(), [&](const auto& key) { return wanted.contains(key); });
    node.keep_fp32 = node.keep_fp32 || named || inherited;
  };
  for (Node& node : graph.nodes) {
    mark(node, false);
    for (Node& member : node.body) mark(member, node.keep_fp32);
  }
  return known;
}

void keep_labels_in_fp32(Graph& graph, const Names& labels) {
  const std::set<std::string> wanted(labels.begin(), labels.end());
  const auto mark = [&](Node& node) {
    if (std::ranges::any_of(node.sources(), [&](const std::string& label) { return wanted.contains(label); }))
      node.keep_fp32 = true;
  };
  for (Node& node : graph.nodes) {
    if (node.is_group()) std::ranges::for_each(node.body, mark);
    if (!node.is_group()) mark(node);
  }
}

void require_values(const Graph& graph, const Tensors& values) {
  for (const Input& input : graph.inputs) {
    if (values.contains(input.name) || !input.default_value.empty() || input.is_carried) continue;
    fail(ErrorKind::usage, "input '{}' ({}) has no value; give it with {}", input.name, declared_type(input),
         way_to_give(input.name));
  }
}

Tensors freeze_inputs(Graph& graph, Tensors values, Defaults defaults) {
  const Names deciding_list = shape_deciding_inputs(graph);
  const std::unordered_set<std::string> deciding(deciding_list.begin(), deciding_list.end());
  std::unordered_set<std::string> frozen;
  for (Input& input : graph.inputs) {
    const auto given = values.find(input.name);
    const bool has_value = given != values.end();
    const Tensor* value = has_value ? &given->second : graph.constant(input.default_value);
    if (value == nullptr) {
      if (!deciding.contains(input.name)) continue;
      fail(ErrorKind::usage, "the values of input '{}' decide a shape; give them with {}", input.name,
           way_to_give(input.name));
    }
    if (value->dtype() != input.dtype)
      invalid("input '{}' is {}, so it cannot be {}", input.name, declared_type(input),
              to_string(value->type()));
    const bool freeze = deciding.contains(input.name) || (!has_value && defaults == Defaults::freeze);
    if (has_value || freeze || is_open(input)) bind_input_shape(graph, input, value->shape(), values);
    if (!freeze) continue;
    // A given value may borrow its caller's memory, which the graph outlives.
    graph.constants.emplace(input.name, has_value ? value->copy() : *value);
    values.erase(input.name);
    frozen.insert(input.name);
  }
  std::erase_if(graph.inputs, [&](const Input& input) { return frozen.contains(input.name); });
  return values;
}

Tensors bind_inputs(Graph& graph, Tensors values, Defaults defaults) {
  values = freeze_inputs(graph, std::move(values), defaults);
  for (const auto& [dimension, range] : graph.ranges) bind_dimension(graph, dimension, range.most);
  require_bound(graph);
  const bool had_branches = has_branches(graph);
  infer_types(graph);
  if (had_branches) drop_unneeded(graph);
  return values;
}

Graph typed_inputs(Graph open) {
  if (needs_script(open)) open.nodes.clear();
  bind_inputs(open);
  return open;
}

Tensors random_inputs(const Graph& graph, uint32_t seed) {
  // Beyond this prime the values repeat, since drawing billions would take many seconds.
  constexpr int64_t kPeriod = (1 << 26) - 5;
  std::unordered_set<std::string> only_zero;
  for (const auto& [result, check] : index_checks(flattened(graph.nodes), graph, ValueBounds(graph))) {
    if (std::ranges::min(check.sizes) == 1) only_zero.insert(check.value);
  }
  std::mt19937 random(seed);
  Tensors values;
  for (const Input& input : graph.inputs) {
    Tensor& tensor = values[input.name] = Tensor(graph.type_of(input.name));
    if (only_zero.contains(input.name)) continue;
    for (int64_t i = 0, count = std::min(tensor.count(), kPeriod); i < count; ++i) {
      const double unit = static_cast<double>(random()) * 0x1p-32;
      tensor.set_double(i, is_float(input.dtype) ? 2 * unit - 1 : static_cast<int>(2 * unit));
    }
    const std::span<std::byte> bytes = tensor.writable_bytes();
    const size_t period = kPeriod * size_of(input.dtype);
    for (size_t at = period; at < bytes.size(); at += period)
      std::copy_n(bytes.data(), std::min(period, bytes.size() - at), &bytes[at]);
  }
  return values;
}

}  // namespace vkfuse
