#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "recipes.hpp"

namespace vkfuse::recipes {
namespace {

// A shape that broadcasts to this one.
Shape narrowed(Random& random, Shape shape) {
  if (random.one_in(2)) return shape;
  for (int64_t& size : shape) size = random.one_in(2) ? 1 : size;
  shape.erase(shape.begin(), shape.begin() + (random.one_in(2) ? random.between(0, std::ssize(shape)) : 0));
  return shape;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  const auto fits = [](int64_t size, int64_t wanted) { return size == 1 || size == wanted; };
  return from.size() <= to.size() && std::equal(from.rbegin(), from.rend(), to.rbegin(), fits);
}

// A second operand for `x`: an earlier value, which is then shared, or a new input or constant.
Value partner(GraphMaker& make, const Value& x) {
  Names earlier = make.floats();
  std::erase_if(earlier,
                [&](const Value& value) { return !broadcasts_to(make.shape(value), make.shape(x)); });
  if (!earlier.empty() && make.one_in(2)) return make.element_of(earlier);
  const Shape shape = narrowed(make, make.shape(x));
  return make.one_in(2) ? make.input(shape) : make.weights(shape);
}

Value positive(GraphMaker& make, const Value& x) {
  return make.op("add", {make.op("abs", {x}), make.scalar(0.5)});
}

// Any two bounds, even crossed ones.
Value clamped(GraphMaker& make, const Value& x) {
  Attrs bounds;
  if (!make.one_in(4)) bounds["min"] = make.signed_unit() - 0.7;
  if (!make.one_in(4)) bounds["max"] = make.signed_unit() + 0.7;
  return make.op("clamp", {x}, bounds);
}

// As exporters write them.
Value activation_in_pieces(GraphMaker& make, const Value& x) {
  switch (make.between(0, 2)) {
    case 0: return make.op("mul", {x, make.op("sigmoid", {x})});
    case 1: {
      const Value gate =
          make.op("clamp", {make.op("add", {x, make.scalar(3)})}, {{"min", 0.0}, {"max", 6.0}});
      return make.op("div", {make.op("mul", {x, gate}), make.scalar(6)});
    }
    default: {
      const Value erf = make.op("erf", {make.op("div", {x, make.scalar(1.4142135623730951)})});
      return make.op("mul", {make.op("mul", {x, make.op("add", {erf, make.scalar(1)})}), make.scalar(0.5)});
    }
  }
}

Value sliced(GraphMaker& make, const Value& x, int64_t axis) {
  const int64_t size = make.shape(x)[axis];
  int64_t first = make.between(0, size / 2);
  int64_t end = make.between(first + 1, size);
  const int64_t step = make.one_of({1, 1, 1, 2, 3, -1, -2});
  if (step < 0) std::tie(first, end) = std::pair(end - 1, first - size - 1);
  return make.op("slice", {x, make.list({first}), make.list({end}), make.list({axis}), make.list({step})});
}

Value padded(GraphMaker& make, const Value& x) {
  Ints pads(2 * make.shape(x).size());
  for (int64_t& amount : pads) amount = make.one_in(3) ? make.between(-1, 2) : 0;
  const char* mode = make.one_of({"constant", "constant", "reflect", "edge", "wrap"});
  return make.op("pad", {x, make.list(pads), make.one_in(2) ? make.scalar(0.75) : ""}, {{"mode", mode}});
}

// Its elements in another shape, of any rank.
Value refactored(GraphMaker& make, const Value& x) {
  Shape shape(make.between(1, 5), 1);
  int64_t rest = make.tensor(x).count();
  for (int64_t factor = 2; rest > 1; ++factor) {
    for (; rest % factor == 0; rest /= factor) shape[make.next() % shape.size()] *= factor;
  }
  return make.reshape(x, shape);
}

}  // namespace

Value activation(GraphMaker& make, const Value& x) {
  if (make.one_in(5)) return activation_in_pieces(make, x);
  if (make.one_in(4)) return clamped(make, x);
  return make.op(make.one_of({"relu", "relu", "hardtanh", "hardswish", "hardswish", "hardsigmoid", "sigmoid",
                              "swish", "gelu", "leaky_relu", "tanh"}),
                 {x});
}

Value unary(GraphMaker& make, const Value& x) {
  switch (make.between(0, 5)) {
    case 0: return clamped(make, clamped(make, x));
    case 1: return make.op(make.one_of({"log", "log1p", "sqrt", "reciprocal"}), {positive(make, x)});
    case 2: return make.op(make.one_of({"exp", "expm1", "sinh", "cosh"}), {make.op("hardtanh", {x})});
    case 3: return make.op("pow", {x, make.scalar(make.one_of({2, 3}))});
    default:
      return make.op(make.one_of({"abs", "neg", "elu", "selu", "celu", "mish", "softplus", "softsign", "erf",
                                  "atan", "asinh", "sin", "cos", "copy", "identity"}),
                     {x});
  }
}

Value binary(GraphMaker& make, const Value& x) {
  Names operands{x, partner(make, x)};
  if (make.one_in(3)) std::swap(operands[0], operands[1]);
  const std::string op =
      make.one_of({"add", "add", "add", "sub", "mul", "mul", "div", "max", "min", "prelu"});
  if (op == "div") operands[1] = positive(make, operands[1]);
  return make.op(op, operands);
}

// Rounding would tip a step function, so those only ever see exact values.
Value selection(GraphMaker& make, const Value& x) {
  const Shape shape = narrowed(make, make.shape(x));
  const Value exact = make.exact_input(shape);
  if (make.one_in(4))
    return make.op("add", {x, make.op(make.one_of({"floor", "ceil", "round", "sign"}), {exact})});
  const char* comparison = make.one_of({"less", "greater", "equal", "less_or_equal", "greater_or_equal"});
  Value mask = make.op(comparison, {exact, make.scalar(0.25)});
  if (make.one_in(2)) {
    const Value given = make.integer_input({DType::boolean, narrowed(make, make.shape(x))}, 0, 1);
    mask = make.op(make.one_of({"and", "or", "xor"}), {make.op("not", {mask}), given});
  }
  return make.one_in(3) ? make.op("mul", {x, make.cast(mask, "float32")})
                        : make.op("where", {mask, x, partner(make, x)});
}

Value casts(GraphMaker& make, const Value& x) {
  if (make.one_in(2)) {  // float64 runs on the CPU, and so splits the plan
    const Value other = make.cast(x, make.one_of({"float16", "float64"}));
    return make.cast(
        make.one_in(2) ? make.op("add", {other, make.op("neg", {make.op("relu", {other})})}) : other,
        "float32");
  }
  const Shape shape = narrowed(make, make.shape(x));
  const DType dtype = make.one_of({DType::int32, DType::int64, DType::int8, DType::uint8});
  Value integers = make.integer_input({dtype, shape}, dtype == DType::uint8 ? 0 : -4, 4);
  if (make.one_in(2)) {
    const Value truncated = make.cast(make.cast(make.exact_input(shape), "int32"), name_of(dtype).data());
    integers = make.op(make.one_of({"add", "sub", "mul", "max", "min"}), {integers, truncated});
  }
  return make.op("add", {x, make.cast(integers, "float32")});
}

Value view(GraphMaker& make, const Value& x) {
  if (make.rank(x) == 0) return refactored(make, x);
  Shape shape = make.shape(x);
  const int64_t axis = make.between(0, make.rank(x) - 1);
  switch (make.between(0, 6)) {
    case 0: return refactored(make, x);
    case 1: return sliced(make, x, axis);
    case 2: return padded(make, x);
    case 3: {
      Names parts{x, make.one_in(2) ? activation(make, sliced(make, x, axis)) : make.input(shape)};
      if (make.one_in(2)) std::swap(parts[0], parts[1]);
      if (make.one_in(3)) parts.push_back(make.weights(shape));
      return make.op("concat", parts, {{"axis", axis}});
    }
    case 4: {
      const Value spread = make.op("unsqueeze", {x, make.list({axis})});
      shape.insert(shape.begin() + axis, make.between(2, 3));
      return make.op("copy", {spread}, {{"shape", shape}});
    }
    default: {
      Ints order(shape.size());
      std::iota(order.begin(), order.end(), 0);
      for (int64_t i = 1; i < std::ssize(order); ++i) std::swap(order[i], order[make.between(0, i)]);
      return make.transpose(x, order);
    }
  }
}

Value indexing(GraphMaker& make, const Value& x) {
  const Value data = make.rank(x) == 0 ? with_rank(make, x, 1) : x;
  const int64_t axis = make.between(0, make.rank(data) - 1);
  const int64_t size = make.shape(data)[axis];
  const bool each = make.one_in(3);
  const Shape shape = each ? make.shape(data) : Shape(make.between(0, 2), 3);
  Value indices = make.integer_input({make.one_of({DType::int32, DType::int64}), shape}, -size, size - 1);
  if (make.one_in(2)) {
    indices = make.constant(make.tensor(indices));
  } else if (make.one_in(2)) {
    indices = make.op("max", {indices, make.constant(make.tensor(indices))});
  }
  return make.op(each ? "gather_elements" : "gather", {data, indices}, {{"axis", axis}});
}

// A logarithm or a quotient of a value that is often zero, with a guard that only the order of the work
// keeps.
Value guarded(GraphMaker& make, const Value& x) {
  if (make.extremes() != Extremes::all) invalid("a half would lose the guard");
  const double least = make.one_of({1e-8, 1e-20, 1e-40});
  const Value p = make.op("hardtanh", {make.exact_input(narrowed(make, make.shape(x)))});
  const Value rest = make.one_in(2) ? make.op("sub", {make.scalar(1), p}) : make.op("relu", {p});
  Value held = make.one_in(4) ? make.op("clamp", {rest}, {{"min", least}})
                              : make.op(make.one_of({"add", "add", "max"}), {rest, make.scalar(least)});
  if (make.one_in(3))
    held = make.one_in(2) ? make.op("sqrt", {held}) : make.op("mul", {held, make.scalar(2)});
  return make.op("add", {x, make.one_in(2) ? make.op("log", {held}) : make.op("div", {rest, held})});
}

// An empty tensor that meets `x` in a concat, a reduction or a product.
Value with_empty(GraphMaker& make, const Value& x) {
  const Value data = make.rank(x) < 2 ? with_rank(make, x, 2) : x;
  const int64_t axis = make.between(0, make.rank(data) - 1);
  const auto nothing_of = [&](int64_t along) {
    Shape shape = make.shape(data);
    shape[along] = 0;
    if (make.one_in(3)) return make.one_in(2) ? make.input(shape) : make.weights(shape);
    return activation(make, make.op("slice", {data, make.list({1}), make.list({1}), make.list({along})}));
  };
  if (make.one_in(3)) return make.op("concat", {nothing_of(axis), data, nothing_of(axis)}, {{"axis", axis}});
  if (make.one_in(2)) {
    const char* op = make.one_of({"reduce_sum", "reduce_prod", "reduce_max", "reduce_mean"});
    return make.op("max", {data, make.op(op, {nothing_of(axis), make.list({axis})})});
  }
  const Value product =
      make.op("mat_mul", {nothing_of(make.rank(data) - 1), make.weights({0, make.shape(data).back()})});
  return make.op("add", {data, product});
}

// At exact coordinates, which often lie halfway between two pixels.
Value sampling(GraphMaker& make, const Value& x) {
  const Value image = with_rank(make, x, 4);
  const Value grid = make.exact_input({make.shape(image)[0], make.between(1, 9), make.between(1, 9), 2});
  return make.op("grid_sample", {image, grid},
                 {{"mode", make.one_of({"nearest", "linear"})},
                  {"padding_mode", make.one_of({"zeros", "border", "reflection"})},
                  {"align_corners", make.between(0, 1)}});
}

}  // namespace vkfuse::recipes
