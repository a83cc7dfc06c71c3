#include "session/state.hpp"

#include <cstring>
#include <numeric>
#include "base/text.hpp"
#include "base/wording.hpp"
#include "formats/tensor_file.hpp"
#include "session/binding.hpp"
#include "sizes/boxes.hpp"

namespace vkfuse {
namespace {

// What the star stands for. With none, the name must be the pattern.
std::optional<std::string> match(const std::string& pattern, const std::string& name) {
  const size_t star = pattern.find('*');
  if (star == std::string::npos || pattern == name)
    return pattern == name ? std::optional<std::string>("") : std::nullopt;
  const size_t fixed = pattern.size() - 1;
  if (name.size() < fixed || !name.starts_with(pattern.substr(0, star)) ||
      !name.ends_with(pattern.substr(star + 1)))
    return std::nullopt;
  return name.substr(star, name.size() - fixed);
}

// The outputs that a flag names, each with its input.
std::map<std::string, std::string> pairs_of(const Graph& graph, const std::string& flag) {
  const std::string* whole = name_in(flag, graph.outputs);
  const size_t equals = whole ? whole->size() : flag.find('=');
  if (equals == std::string::npos) fail(ErrorKind::usage, "write it as OUT=IN");
  const std::string from = flag.substr(0, equals);
  std::map<std::string, std::string> pairs;
  for (const std::string& output : graph.outputs) {
    const std::optional<std::string> part = match(from, output);
    if (!part) continue;
    std::string input = flag.substr(equals + 1);
    if (const size_t star = input.find('*'); star != std::string::npos && !whole)
      input.replace(star, 1, *part);
    pairs[output] = find_input(graph, input).name;
  }
  if (pairs.empty())
    fail(ErrorKind::usage, "the model has no output '{}', only [{}]{}", from, abridge(graph.outputs, 10),
         did_you_mean(from, graph.outputs));
  return pairs;
}

// Of each input that is joined to something, the axis.
std::map<std::string, size_t> growing_axes(const Graph& graph) {
  std::map<std::string, const Input*> sources;
  for (const Input& input : graph.inputs) sources[input.name] = &input;
  std::map<std::string, size_t> axes;
  for (const Node* node : flattened(graph.nodes)) {
    for (const std::string& value : node->inputs) {
      const auto source = sources.find(value);
      if (source == sources.end()) continue;
      const Input& input = *source->second;
      if (is_among(node->op, {"identity", "copy"})) sources[node->outputs[0]] = &input;
      if (node->op == "concat" && input.has_rank)
        axes[input.name] = normalize_axis(node->int_attr("axis", 0), input.dims.size());
    }
  }
  return axes;
}

}  // namespace

Tensor Carried::value() const {
  Carried(*this).settle();  // whose `stored_` has the same bytes
  Tensor live({input_.dtype, shape_});
  sizes::copy_box(stored_, shape_, live);
  return live;
}

void Carried::settle() {
  if (!unsettled_) return;
  const auto [count, stride, begin, end] = *std::exchange(unsettled_, std::nullopt);
  const size_t unit = size_of(input_.dtype);
  for (int64_t row = 0; row < count; ++row)
    std::memcpy(&stored_.writable_bytes()[(row * stride + begin) * unit],
                &tail_.bytes()[row * (end - begin) * unit], (end - begin) * unit);
}

void Carried::check(DType dtype, const Shape& live) const {
  if (dtype != input_.dtype || !allows(input_, live))
    invalid("'{}' is carried to '{}', which is {} and cannot be {}", output_, input_.name,
            declared_type(input_), to_string(TensorType{dtype, live}));
}

void Carried::exchange(Tensor& result) {
  if (is_final_) return;
  if (std::exchange(is_exchanged_, true)) spare_ = stored_;
  shape_ = result.shape();
  stored_ = std::exchange(result, std::exchange(spare_, {}));
  is_final_ = first_only_;
  changes_ = unsettled_ = std::nullopt;
}

void Carried::replace(const Tensor& from, const Shape& live) {
  if (std::exchange(is_exchanged_, false)) spare_ = stored_;
  Tensor fresh({input_.dtype, live});
  sizes::copy_box(from, live, fresh);
  shape_ = live;
  stored_ = fresh;
  is_set_ = true;
  changes_ = unsettled_ = std::nullopt;
}

void Carried::set(const Tensor& value) {
  check(value.dtype(), value.shape());
  replace(value, value.shape());
}

void Carried::start(const Graph& graph, const Tensors& inputs) {
  if (!input_.has_rank)
    fail(ErrorKind::usage, "input '{}' has no declared shape to start from; give it with {}", input_.name,
         way_to_give(input_.name));
  std::map<std::string, int64_t> named_sizes;
  for (const Input& other : graph.inputs) {
    const auto given = inputs.find(other.name);
    for (size_t axis = 0;
         given != inputs.end() && axis < std::min(other.dims.size(), given->second.shape().size()); ++axis) {
      if (is_open(other.dims[axis]))
        named_sizes.emplace(std::get<std::string>(other.dims[axis]), given->second.shape()[axis]);
    }
  }
  Shape shape;
  for (const Dim& dim : input_.dims) {
    const auto named = is_open(dim) ? named_sizes.find(std::get<std::string>(dim)) : named_sizes.end();
    shape.push_back(!is_open(dim)                ? std::get<int64_t>(dim)
                    : growing_ == shape.size()   ? 0
                    : named != named_sizes.end() ? named->second
                                                 : 1);
  }
  set(Tensor({input_.dtype, shape}));
}

void Carried::resize(const Shape& capacity) {
  if (stored_.shape() == capacity) return;
  settle();
  Tensor other({input_.dtype, capacity});
  sizes::copy_box(stored_, shape_, other);
  is_exchanged_ = false;
  stored_ = other;
  changes_.reset();
}

void Carried::append(const Tensor& result, const Shape& live, size_t axis) {
  constexpr size_t kMostTailBytes = 32 << 10;
  settle();
  const int64_t end = shape_[axis] + live[axis];
  if (end > stored_.shape()[axis]) {
    Shape room = stored_.shape();
    room[axis] = end;
    resize(room);
  }
  const Shape& room = stored_.shape();
  const int64_t inner =
      std::reduce(room.begin() + static_cast<ptrdiff_t>(axis) + 1, room.end(), int64_t{1}, std::multiplies());
  const int64_t stride = inner * room[axis];
  const Rows rows{stride > 0 ? stored_.count() / stride : 0, stride, shape_[axis] * inner, end * inner};
  shape_[axis] = end;
  if (changes_) changes_ = changes_->count == 0 ? std::optional(rows) : std::nullopt;
  const bool fills_rows = live == result.shape() && result.count() == rows.count * (rows.end - rows.begin);
  if (!fills_rows || result.count() == 0 || result.bytes().size() > kMostTailBytes)
    return sizes::copy_box(result, live, stored_, rows.begin);
  if (tail_.type() != result.type()) tail_ = Tensor(result.type());
  copy_bytes(result.bytes(), tail_.writable_bytes().data());
  unsettled_ = rows;
}

void Carried::advance(const Tensor& result, const Shape& live, std::optional<size_t> axis) {
  if (is_final_) return;
  axis ? append(result, live, *axis) : replace(result, live);
  is_final_ = first_only_;
}

std::vector<Carried> carried_values(const Graph& graph, const Options& options) {
  std::map<std::string, std::pair<std::string, bool>> sources;  // by input
  for (const char* option : {"carry", "carry-first"}) {
    for (const std::string& flag : options.list(option)) {
      for (const auto& [output, input] :
           within(spelled(option, {flag}), [&] { return pairs_of(graph, flag); })) {
        if (const auto known = sources.find(input); known != sources.end() && known->second.first != output)
          fail(ErrorKind::usage, "both '{}' and '{}' are carried to '{}'", known->second.first, output,
               input);
        sources[input] = {output, option != std::string_view("carry")};
      }
    }
  }
  std::vector<Carried> carried;
  const auto axes = sources.empty() ? std::map<std::string, size_t>() : growing_axes(graph);
  for (const auto& [input, source] : sources)
    carried.emplace_back(source.first, find_input(graph, input), source.second,
                         axes.contains(input) ? std::optional(axes.at(input)) : std::nullopt);
  return carried;
}

}  // namespace vkfuse
