// Fourier transforms, and the tables that go with them.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "graph/geometry.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/support.hpp"

namespace vkfuse {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
// Up to this length, and for a prime, a transform is one product.
constexpr int64_t kLongestDirect = 1024;
constexpr int64_t kLongestPrime = 4096;

DType table_type(const Node& node) { return parse_dtype(node.string_attr("dtype", "float32")); }

Names lower_window(const NodeView& view, Builder& builder) {
  const Node& node = view.node();
  const int64_t size = static_int(view, 0);
  const std::array<double, 3> terms =
      node.op == "hann_window" ? std::array{0.5, 0.5, 0.0}
      : node.op == "hamming_window"
          ? std::array{node.float_attr("alpha", 0.54), node.float_attr("beta", 0.46), 0.0}
          : std::array{0.42, 0.5, 0.08};
  const auto period = static_cast<double>(node.int_attr("periodic", 1) != 0 ? size : size - 1);
  Tensor window({table_type(node), {size}});
  for (int64_t i = 0; i < size; ++i) {
    const double angle = kTurn * static_cast<double>(i) / period;
    window.set_double(i, terms[0] - terms[1] * std::cos(angle) + terms[2] * std::cos(2 * angle));
  }
  return {builder.constant(window)};
}

Names lower_mel_weights(const NodeView& view, Builder& builder) {
  const int64_t bands = static_int(view, 0);
  const int64_t length = static_int(view, 1);
  for (const size_t input : {3, 4}) require_one_element(view, input);
  const auto mel = [&](size_t input) { return 2595 * std::log10(1 + view.value(input).get_double(0) / 700); };
  Tensor weights({table_type(view.node()), {length / 2 + 1, bands}});
  const auto bin = [&](int64_t point) {
    const double pitch =
        mel(3) + (mel(4) - mel(3)) * static_cast<double>(point) / static_cast<double>(bands + 2);
    const double at = std::floor(static_cast<double>(length + 1) * 700 * (std::pow(10, pitch / 2595) - 1) /
                                 static_cast<double>(static_int(view, 2)));
    if (std::isnan(at) || at < 0 || at >= static_cast<double>(weights.shape()[0]))
      invalid("its frequencies lie outside the spectrum");
    return static_cast<int64_t>(at);
  };
  for (int64_t band = 0; band < bands; ++band) {
    const int64_t centre = bin(band + 1);
    weights.set_double(centre * bands + band, 1);
    for (const int64_t foot : {bin(band), bin(band + 2)}) {
      for (int64_t at = std::min(foot, centre) + 1; at < std::max(foot, centre); ++at)
        weights.set_double(at * bands + band,
                           static_cast<double>(at - foot) / static_cast<double>(centre - foot));
    }
  }
  return {builder.constant(weights)};
}

// Transforms along the last axis but one. The last has a real part, or both.
struct Fourier {
  Builder& builder;
  DType dtype;
  double sign;

  std::pair<double, double> phase(int64_t product, int64_t length) const {
    const double angle = sign * kTurn * static_cast<double>(product % length) / static_cast<double>(length);
    return {std::cos(angle), std::sin(angle)};
  }

  std::string direct(const std::string& x, int64_t bins) const {
    const Shape front = part(builder.shape(x), 0, builder.shape(x).size() - 2);
    const int64_t length = builder.shape(x)[front.size()];
    const int64_t parts = builder.shape(x).back();
    if (length > kLongestPrime) unsupported("a length with the prime factor {}", length);
    Tensor matrix({dtype, {length * parts, 2 * bins}});
    for (int64_t at = 0; at < length * parts * bins; ++at) {
      const auto [cos, sin] = phase(at / bins / parts * (at % bins), length);
      const bool is_imaginary = at / bins % parts == 1;
      matrix.set_double(2 * at, is_imaginary ? -sin : cos);
      matrix.set_double(2 * at + 1, is_imaginary ? cos : sin);
    }
    const std::string rows = builder.reshape(x, {element_count(front), length * parts});
    return builder.reshape(builder.add("mat_mul", {rows, builder.constant(matrix)}),
                           joined(front, {bins, 2}));
  }

  // x is [rows, a, b, 2].
  std::string twiddled(const std::string& x, int64_t a, int64_t b) const {
    Tensor same({dtype, {a, b, 1}});
    Tensor crossed({dtype, {a, b, 2}});
    for (int64_t at = 0; at < a * b; ++at) {
      const auto [cos, sin] = phase(at / b * (at % b), a * b);
      same.set_double(at, cos);
      crossed.set_double(2 * at, -sin);
      crossed.set_double(2 * at + 1, sin);
    }
    const std::string swapped = builder.add("gather", {x, builder.list({1, 0})}, {{"axis", 3}});
    return builder.add("add", {builder.add("mul", {x, builder.constant(same)}),
                               builder.add("mul", {swapped, builder.constant(crossed)})});
  }

  // The first `bins` of the transform. A long one is two short ones, by Cooley and Tukey.
  std::string of(const std::string& x, int64_t bins) const {
    const Shape front = part(builder.shape(x), 0, builder.shape(x).size() - 2);
    const int64_t length = builder.shape(x)[front.size()];
    auto a = static_cast<int64_t>(std::sqrt(length));
    while (length % a != 0) --a;
    if (length <= kLongestDirect || a == 1) return direct(x, bins);
    const int64_t b = length / a;
    const auto swapped = [&](const std::string& value) { return builder.transpose(value, {0, 2, 1, 3}); };
    const std::string first =
        of(swapped(builder.reshape(x, {element_count(front), b, a, builder.shape(x).back()})), b);
    const std::string second = swapped(of(swapped(twiddled(first, a, b)), a));
    return builder.slice(builder.reshape(second, joined(front, {length, 2})), front.size(), 0, bins);
  }
};

// Cut short or padded with zeros.
std::string with_length(Builder& builder, const std::string& x, int64_t length) {
  const size_t axis = builder.shape(x).size() - 2;
  const int64_t more = length - builder.shape(x)[axis];
  return more <= 0 ? builder.slice(x, axis, 0, length)
                   : builder.add("pad", {x, builder.list({0, more}), "", builder.list({-2})});
}

// The real part of the inverse is that of the bins which are given, if those with a mirror image count twice.
std::string doubled_for_mirrors(Builder& builder, const std::string& x, int64_t length) {
  Tensor counts({builder.type(x).dtype, {length / 2 + 1, 1}});
  for (int64_t bin = 0; bin < counts.count(); ++bin) counts.set_double(bin, 2 * bin % length == 0 ? 1 : 2);
  return builder.add("mul", {with_length(builder, x, length / 2 + 1), builder.constant(counts)});
}

Names lower_dft(const NodeView& view, Builder& builder) {
  const Node& node = view.node();
  require_type(view, 0, Accepts::floats);
  require_rank(view, 0, 2);
  const size_t last = view.rank(0) - 2;
  const size_t axis = normalize_axis(static_ints(view, 2, {-2}).at(0), view.rank(0));
  if (axis > last || view.shape(0).back() < 1 || view.shape(0).back() > 2)
    invalid("{}, but its last axis must be a real part, or both parts", state_input(view, 0));
  const bool inverse = node.int_attr("inverse", 0) != 0;
  const bool onesided = node.int_attr("onesided", 0) != 0;
  const int64_t given = view.shape(0)[axis];
  const int64_t length = node.has_input(1)     ? static_int(view, 1)
                         : inverse && onesided ? 2 * (given - 1)
                                               : given;
  if (length < 1 || length > 1 << 24) invalid("its length is {}, but must be from 1 to {}", length, 1 << 24);

  builder.keep_fp32();
  Ints order = count_up(0, view.rank(0));
  std::swap(order[axis], order[last]);
  std::string x = builder.transpose(widened(view, 0, builder), order);
  if (inverse && onesided) x = doubled_for_mirrors(builder, x, length);
  x = Fourier{builder, builder.type(x).dtype, inverse ? 1.0 : -1.0}.of(
      with_length(builder, x, length), onesided && !inverse ? length / 2 + 1 : length);
  if (inverse)
    x = with_scalar(builder, "div", onesided ? builder.slice(x, last + 1, 0, 1) : x,
                    static_cast<double>(length));
  return {builder.cast(builder.transpose(x, order), view.dtype(0))};
}

}  // namespace

std::vector<Schema> signal_ops() {
  using enum OpKind;
  const AttrSchema dtype{"dtype", AttrType::string};
  std::vector<Schema> schemas{{.name = "dft",
                               .kind = composite,
                               .max_inputs = 3,
                               .attrs = {{"inverse"}, {"onesided"}},
                               .static_inputs = {1, 2},
                               .lower = lower_dft},
                              {.name = "mel_weight_matrix",
                               .kind = composite,
                               .min_inputs = 5,
                               .max_inputs = 5,
                               .attrs = {dtype},
                               .static_inputs = {0, 1, 2, 3, 4},
                               .lower = lower_mel_weights}};
  for (const char* name : {"blackman_window", "hamming_window", "hann_window"})
    schemas.push_back({.name = name,
                       .kind = composite,
                       .attrs = {dtype, {"periodic"}},
                       .static_inputs = {0},
                       .lower = lower_window});
  for (const char* name : {"alpha", "beta"})
    std::ranges::find(schemas, "hamming_window", &Schema::name)->attrs.push_back({name, AttrType::number});
  return schemas;
}

}  // namespace vkfuse
