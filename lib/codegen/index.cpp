#include "codegen/index.hpp"

#include <algorithm>
#include <numeric>

namespace vkfuse {

struct Index::Atom {
  enum class Kind { variable, lane, per_lane, quotient, remainder };
  Kind kind = Kind::variable;
  std::string text;  // its GLSL, and its identity
  int64_t highest = 0;
  Index operand;
  int64_t divisor = 1;
  bool uses_lane = false;
  bool wraps = false;  // a quotient of something that may be negative, so `highest` is no promise
  bool is_unrolled = false;
};

struct Index::Split {
  Index high;
  Index low;
};

namespace {

int64_t floor_div(int64_t value, int64_t divisor) { return value / divisor - (value % divisor < 0 ? 1 : 0); }

std::string literal(int64_t value) { return std::to_string(static_cast<uint32_t>(value)) + "u"; }

}  // namespace

Index Index::of(Atom atom) {
  Index index;
  if (atom.highest > 0) index.terms_.push_back({std::make_shared<const Atom>(std::move(atom)), 1});
  return index;
}

Index Index::variable(const std::string& name, int64_t count, bool is_unrolled) {
  return of({.text = name, .highest = count - 1, .is_unrolled = is_unrolled});
}

Index Index::lane(int64_t width) {
  return of({.kind = Atom::Kind::lane, .text = "lane", .highest = width - 1, .uses_lane = true});
}

Index Index::per_lane(const std::string& name, int64_t count) {
  return of({.kind = Atom::Kind::per_lane, .text = name, .highest = count - 1, .uses_lane = true});
}

Index Index::merge(const Index& a, const Index& b) {
  Index sum = a;
  sum.constant_ += b.constant_;
  for (const Term& term : b.terms_) {
    const auto at = std::find_if(sum.terms_.begin(), sum.terms_.end(),
                                 [&](const Term& other) { return other.atom->text >= term.atom->text; });
    if (at == sum.terms_.end() || at->atom->text != term.atom->text) {
      sum.terms_.insert(at, term);
    } else if ((at->factor += term.factor) == 0) {
      sum.terms_.erase(at);
    }
  }
  return sum;
}

// (x / d) * d + x % d  ->  x
Index Index::recombined() const {
  if (terms_.size() < 2) return *this;
  for (const Term& term : terms_) {
    if (term.atom->kind != Atom::Kind::remainder) continue;
    const Index& whole = term.atom->operand;
    Index pieces = whole / term.atom->divisor * (term.atom->divisor * term.factor);
    if (pieces.is_constant()) continue;
    Index remainder;
    remainder.terms_ = {term};
    pieces = merge(pieces, remainder);
    const Index rest = merge(*this, pieces * -1);
    if (rest.terms_.size() + pieces.terms_.size() == terms_.size()) return rest + whole * term.factor;
  }
  return *this;
}

Index operator+(const Index& a, const Index& b) { return Index::merge(a, b).recombined(); }

Index Index::operator*(int64_t factor) const {
  if (factor == 0) return {};
  Index product = *this;
  product.constant_ *= factor;
  for (Term& term : product.terms_) term.factor *= factor;
  return product;
}

Index::Split Index::split(int64_t unit) const {
  Split parts{floor_div(constant_, unit), constant_ - floor_div(constant_, unit) * unit};
  for (const Term& term : terms_) {
    if (term.factor % unit == 0) {
      parts.high.terms_.push_back({term.atom, term.factor / unit});
    } else {
      parts.low.terms_.push_back(term);
    }
  }
  return parts;
}

// The largest factor of `divisor` such that the terms which are no multiple of it stay below it, or 1.
int64_t Index::inner_unit(int64_t divisor) const {
  int64_t best = 1;
  for (const Term& term : terms_) {
    const int64_t unit = std::gcd(term.factor, divisor);
    if (unit <= best) continue;
    const Index low = split(unit).low;
    if (low.lowest() >= 0 && low.highest() < unit) best = unit;
  }
  return best;
}

const Index::Atom* Index::lone_atom() const {
  return constant_ == 0 && terms_.size() == 1 && terms_[0].factor == 1 ? terms_[0].atom.get() : nullptr;
}

Index Index::operator/(int64_t divisor) const {
  if (divisor == 1) return *this;
  if (highest() < divisor) return {};
  // (a * d + b) / d  ->  a + b / d
  if (const Split parts = split(divisor); parts.low.lowest() >= 0 && !(parts.high == 0)) {
    return parts.high + parts.low / divisor;
  }
  // (a * u + b) / (u * d)  ->  a / d, where b < u
  if (const int64_t unit = inner_unit(divisor); unit > 1) return split(unit).high / (divisor / unit);
  if (const Atom* atom = lone_atom()) {
    if (atom->kind == Atom::Kind::quotient) return atom->operand / (atom->divisor * divisor);
    if (atom->kind == Atom::Kind::remainder && atom->divisor % divisor == 0) {
      return atom->operand / divisor % (atom->divisor / divisor);
    }
  }
  const std::string operand = lone_atom() ? glsl() : "(" + glsl() + ")";
  return of({Atom::Kind::quotient, "(" + operand + " / " + literal(divisor) + ")", highest() / divisor, *this,
             divisor, uses_lane(), wraps() || lowest() < 0, is_unrolled()});
}

Index Index::operator%(int64_t divisor) const {
  if (divisor == 1) return {};
  if (highest() < divisor) return *this;
  // (a * d + b) % d  ->  b % d
  if (const Split parts = split(divisor); parts.low.lowest() >= 0 && !(parts.high == 0)) {
    return parts.low % divisor;
  }
  // (a * u + b) % (u * d)  ->  (a % d) * u + b, where b < u
  if (const int64_t unit = inner_unit(divisor); unit > 1) {
    const Split parts = split(unit);
    return parts.high % (divisor / unit) * unit + parts.low;
  }
  const Atom* atom = lone_atom();
  if (atom && atom->kind == Atom::Kind::remainder && atom->divisor % divisor == 0) {
    return atom->operand % divisor;
  }
  const std::string operand = atom ? glsl() : "(" + glsl() + ")";
  return of({Atom::Kind::remainder, "(" + operand + " % " + literal(divisor) + ")", divisor - 1, *this,
             divisor, uses_lane(), false, is_unrolled()});
}

int64_t Index::lowest() const {
  int64_t bound = constant_;
  for (const Term& term : terms_) bound += std::min<int64_t>(term.factor, 0) * term.atom->highest;
  return bound;
}

int64_t Index::highest() const {
  int64_t bound = constant_;
  for (const Term& term : terms_) bound += std::max<int64_t>(term.factor, 0) * term.atom->highest;
  return bound;
}

bool Index::wraps() const {
  return std::any_of(terms_.begin(), terms_.end(), [](const Term& term) { return term.atom->wraps; });
}

bool Index::is_unrolled() const {
  return std::ranges::all_of(terms_, [](const Term& term) { return term.atom->is_unrolled; });
}

Index Index::unrolled_part() const {
  Index part = std::max<int64_t>(constant_, 0);
  for (const Term& term : terms_) {
    if (term.atom->is_unrolled && term.factor > 0) part.terms_.push_back(term);
  }
  return part;
}

bool Index::within(int64_t count) const { return !wraps() && lowest() >= 0 && highest() < count; }

bool Index::multiple_of(int64_t factor) const { return split(factor).low == 0; }

bool Index::uses_lane() const {
  return std::any_of(terms_.begin(), terms_.end(), [](const Term& term) { return term.atom->uses_lane; });
}

template <typename Replace>
Index Index::replaced(const Replace& replace) const {
  Index result = constant_;
  for (const Term& term : terms_) {
    const Atom& atom = *term.atom;
    if (atom.kind == Atom::Kind::quotient) {
      result = result + atom.operand.replaced(replace) / atom.divisor * term.factor;
    } else if (atom.kind == Atom::Kind::remainder) {
      result = result + atom.operand.replaced(replace) % atom.divisor * term.factor;
    } else {
      result = result + replace(atom) * term.factor;
    }
  }
  return result;
}

Index Index::at_lane(int64_t lane) const {
  if (!uses_lane()) return *this;
  return replaced([&](const Atom& atom) {
    if (atom.kind == Atom::Kind::lane) return Index(lane);
    if (atom.kind == Atom::Kind::per_lane) return variable(atom.text + "." + "xyzw"[lane], atom.highest + 1);
    return of(atom);
  });
}

std::optional<Index> Index::aligned_start(int64_t width) const {
  const Index start = merge(*this, lane(width) * -1);
  if (start.uses_lane() || !start.multiple_of(width)) return std::nullopt;
  return start;
}

Index Index::with(const std::string& variable, const Index& value) const {
  return replaced([&](const Atom& atom) { return atom.text == variable ? value : of(atom); });
}

int64_t Index::evaluate(const std::string& variable, int64_t value) const {
  int64_t sum = constant_;
  for (const Term& term : terms_) {
    const Atom& atom = *term.atom;
    if (atom.kind == Atom::Kind::quotient) {
      sum += atom.operand.evaluate(variable, value) / atom.divisor * term.factor;
    } else if (atom.kind == Atom::Kind::remainder) {
      sum += atom.operand.evaluate(variable, value) % atom.divisor * term.factor;
    } else if (atom.text == variable) {
      sum += value * term.factor;
    }
  }
  return sum;
}

std::string Index::glsl() const {
  std::vector<Term> terms = terms_;
  std::stable_sort(terms.begin(), terms.end(),
                   [](const Term& a, const Term& b) { return a.factor > b.factor; });
  std::string text;
  const auto append = [&](int64_t sign, const std::string& magnitude) {
    if (sign < 0) text += text.empty() ? "0u - " : " - ";
    if (sign >= 0 && !text.empty()) text += " + ";
    text += magnitude;
  };
  for (const Term& term : terms) {
    const int64_t size = std::abs(term.factor);
    append(term.factor, size == 1 ? term.atom->text : term.atom->text + " * " + literal(size));
  }
  if (constant_ != 0 || text.empty()) append(constant_, literal(std::abs(constant_)));
  return text;
}

std::string Index::wide_terms() const {
  std::string text;
  const auto sign = [](int64_t value) { return value < 0 ? '-' : '+'; };
  for (const Term& term : terms_)
    text += fmt::format(" {} uint64_t({}) * {}ul", sign(term.factor), term.atom->text, std::abs(term.factor));
  return constant_ == 0 ? text : text + fmt::format(" {} {}ul", sign(constant_), std::abs(constant_));
}

Index flatten(const Position& position, const Shape& shape) {
  Index index;
  for (size_t axis = 0; axis < shape.size(); ++axis) index = index * shape[axis] + position[axis];
  return index;
}

Position unflatten(const Index& index, const Shape& shape) {
  const Ints strides = strides_of(shape);
  Position position(shape.size());
  bool first = true;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    position[axis] = first ? index / strides[axis] : index / strides[axis] % shape[axis];
    first = false;
  }
  return position;
}

// Works on the shortest runs of axes with equal products, so that an axis which survives keeps its index.
Position reshape_position(const Position& position, const Shape& from, const Shape& to) {
  Position result;
  for (size_t source = 0; result.size() < to.size();) {
    Shape run{to[result.size()]};
    int64_t wanted = run[0];
    int64_t covered = 1;
    Index index;
    while (covered != wanted) {
      if (covered > wanted) {
        wanted *= run.emplace_back(to[result.size() + run.size()]);
      } else {
        if (from[source] > 1) index = index * from[source] + position[source];
        covered *= from[source++];
      }
    }
    for (const Index& piece : unflatten(index, run)) result.push_back(piece);
  }
  return result;
}

Position broadcast_position(const Position& position, const Shape& shape) {
  Position result(position.end() - static_cast<ptrdiff_t>(shape.size()), position.end());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) result[axis] = 0;
  }
  return result;
}

}  // namespace vkfuse
