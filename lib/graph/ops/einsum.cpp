#include <algorithm>
#include <cctype>
#include <set>

#include "graph/ops/support.hpp"

namespace vkfuse {
namespace {

// One character an axis. The axes of an ellipsis get digits, with '7' for the last, so that they line up as
// in broadcasting and sort before the letters.
using Labels = std::string;
constexpr std::string_view kEllipsisLabels = "01234567";
constexpr std::string_view kEllipsis = "...";
static_assert(kEllipsisLabels.size() == kMaxRank);

struct Equation : EinsumLabels {
  std::map<char, int64_t> sizes;

  Shape shape(const Labels& labels) const {
    Shape result;
    for (const char label : labels) result.push_back(sizes.at(label));
    return result;
  }
  int64_t count(const Labels& labels) const { return element_count(shape(labels)); }
};

struct Labelled {
  std::string value;
  Labels labels;
};

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

Labels among(Labels labels, const Labels& kept) {
  std::erase_if(labels, [&](char label) { return !has(kept, label); });
  return labels;
}

Labels without(Labels labels, const Labels& dropped) {
  std::erase_if(labels, [&](char label) { return has(dropped, label); });
  return labels;
}

Labels read_term(std::string term, size_t ellipsis_rank) {
  const size_t ellipsis = term.find(kEllipsis);
  if (ellipsis != std::string::npos) term.erase(ellipsis, kEllipsis.size());
  for (const char label : term) {
    if (std::isalpha(static_cast<unsigned char>(label)) == 0)
      invalid("a term of its equation holds more than letters and one '...'");
  }
  if (ellipsis != std::string::npos) term.insert(ellipsis, kEllipsisLabels.substr(kMaxRank - ellipsis_rank));
  return term;
}

Equation read_equation(const NodeView& view) {
  Equation equation{einsum_labels(view)};
  for (size_t input = 0; input < equation.inputs.size(); ++input) {
    const Shape& shape = view.shape(input);
    const Labels& labels = equation.inputs[input];
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      int64_t& size = equation.sizes.try_emplace(labels[axis], 1).first->second;
      if (size == 1) size = shape[axis];
      if ((shape[axis] != 1 && shape[axis] != size) || shape[axis] != shape[labels.find(labels[axis])]) {
        invalid("axis {} of term {} has another size elsewhere: {}", axis, input, state_input(view, input));
      }
    }
  }
  return equation;
}

Ints axes_of(const Labelled& operand, const Labels& labels) {
  Ints axes;
  for (const char label : labels) axes.push_back(static_cast<int64_t>(operand.labels.find(label)));
  return axes;
}

std::string arrange(Builder& builder, const Labelled& operand, const Labels& order, const Shape& shape) {
  return builder.reshape(builder.transpose(operand.value, axes_of(operand, order)), shape);
}

// Axes of size 1 are dropped, which also broadcasts them.
Labelled squeeze(Builder& builder, const Labelled& operand) {
  Shape shape;
  Labels labels;
  for (size_t axis = 0; axis < operand.labels.size(); ++axis) {
    if (builder.shape(operand.value)[axis] == 1) continue;
    shape.push_back(builder.shape(operand.value)[axis]);
    labels += operand.labels[axis];
  }
  return {builder.reshape(operand.value, shape), labels};
}

// The diagonal of an n by n matrix is every (n + 1)th element.
Labelled take_diagonals(Builder& builder, Labelled operand, const Equation& equation) {
  constexpr char kTwin = '*';
  for (const char label : Labels(operand.labels)) {
    const size_t twin = operand.labels.rfind(label);
    if (operand.labels.find(label) == twin) continue;
    const size_t first = operand.labels.find(label);
    Labels rest = operand.labels;
    rest[first] = rest[twin] = kTwin;
    Ints order;
    for (size_t axis = 0; axis < rest.size(); ++axis) {
      if (rest[axis] != kTwin) order.push_back(static_cast<int64_t>(axis));
    }
    std::erase(rest, kTwin);
    order = joined(order, {static_cast<int64_t>(first), static_cast<int64_t>(twin)});
    const int64_t size = equation.sizes.at(label);
    const std::string flat =
        builder.reshape(builder.transpose(operand.value, order), joined(equation.shape(rest), {size * size}));
    operand = {builder.add("slice", {flat, builder.list({0}), builder.list({size * size}), builder.list({-1}),
                                     builder.list({size + 1})}),
               rest + label};
  }
  return operand;
}

Labelled sum_others(Builder& builder, const Labelled& operand, const Labels& kept) {
  const Ints axes = axes_of(operand, without(operand.labels, kept));
  if (axes.empty()) return operand;
  return {builder.add("reduce_sum", {operand.value, builder.list(axes)}, {{"keepdims", 0}}),
          among(operand.labels, kept)};
}

// A batched matrix product, which sums over the shared labels that nothing later needs.
Labelled contract(Builder& builder, Labelled a, Labelled b, const Labels& needed, const Equation& equation) {
  a = sum_others(builder, a, needed + b.labels);
  b = sum_others(builder, b, needed + a.labels);
  const Labels shared = among(a.labels, b.labels);
  const Labels batch = among(shared, needed);
  const Labels summed = without(shared, needed);
  const Labels rows = without(a.labels, shared);
  const Labels columns = without(b.labels, shared);
  const Shape front = batch.size() + 2 <= kMaxRank ? equation.shape(batch) : Shape{equation.count(batch)};
  const int64_t depth = equation.count(summed);
  const std::string left =
      arrange(builder, a, batch + rows + summed, joined(front, {equation.count(rows), depth}));
  const std::string right =
      arrange(builder, b, batch + summed + columns, joined(front, {depth, equation.count(columns)}));
  const std::string product = builder.add(summed.empty() ? "mul" : "mat_mul", {left, right});
  return {builder.reshape(product, equation.shape(batch + rows + columns)), batch + rows + columns};
}

Names lower_einsum(const NodeView& view, Builder& builder) {
  require_type(view, 0, Accepts::numbers);
  require_same_type(view, 0);
  const Equation equation = read_equation(view);
  // What the output and the inputs after each one need.
  std::vector<Labels> needed(equation.inputs.size(), equation.output);
  for (size_t i = needed.size() - 1; i > 0; --i)
    needed[i - 1] = needed[i] + without(equation.inputs[i], needed[i]);
  Labelled result;
  for (size_t i = 0; i < equation.inputs.size(); ++i) {
    const Labelled next =
        take_diagonals(builder, squeeze(builder, {view.name(i), equation.inputs[i]}), equation);
    result = i == 0 ? next : contract(builder, result, next, needed[i], equation);
  }
  result = sum_others(builder, result, equation.output);
  return {arrange(builder, result, among(equation.output, result.labels), equation.shape(equation.output))};
}

}  // namespace

EinsumLabels einsum_labels(const NodeView& view) {
  if (!view.node().has_attr("equation")) invalid("attribute 'equation' is required");
  std::string text = view.node().string_attr("equation", "");
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::string terms = text.substr(0, arrow) + ",";
  if (std::count(terms.begin(), terms.end(), ',') != std::ssize(view.node().inputs)) {
    invalid("the equation '{}' must have a term for each of its {} inputs", text, view.node().inputs.size());
  }
  EinsumLabels labels;
  Labels used;
  for (size_t begin = 0; begin < terms.size(); begin = terms.find(',', begin) + 1) {
    const std::string term = terms.substr(begin, terms.find(',', begin) - begin);
    const size_t input = labels.inputs.size();
    const size_t rank = view.rank(input);
    used += labels.inputs.emplace_back(read_term(term, rank - std::min(read_term(term, 0).size(), rank)));
    if (labels.inputs.back().size() != rank)
      invalid("the term '{}' does not fit: {}", term, state_input(view, input));
  }
  // Without an arrow, the output has the ellipsis and the letters that occur once, in order.
  const Labels ellipsis = among(Labels(kEllipsisLabels), used);
  for (const char label : std::set(used.begin(), used.end())) {
    if (has(ellipsis, label) || used.find(label) == used.rfind(label)) labels.output += label;
  }
  if (arrow != std::string::npos) labels.output = read_term(text.substr(arrow + 2), ellipsis.size());
  for (const char label : labels.output) {
    if (!has(used, label) || labels.output.find(label) != labels.output.rfind(label)) {
      invalid("the output of '{}' repeats '{}', or no input has it", text, label);
    }
  }
  return labels;
}

std::vector<Schema> einsum_ops() {
  return {{.name = "einsum",
           .kind = OpKind::composite,
           .max_inputs = kAnyCount,
           .attrs = {{"equation", AttrType::string}},
           .lower = lower_einsum}};
}

}  // namespace vkfuse
