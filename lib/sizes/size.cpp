#include "sizes/size.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace vkfuse::sizes {
namespace {

int64_t floor_div(int64_t a, int64_t b) { return b <= 0 ? 0 : a / b - (a % b < 0 ? 1 : 0); }

// Far enough below the range of int64 that a sum of a few cannot pass it.
int64_t times(int64_t a, int64_t b) {
  constexpr int64_t kLargest = int64_t{1} << 56;
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result) || result > kLargest || result < -kLargest)
    unsupported("a size is too large");
  return result;
}

}  // namespace

struct Size::Atom {
  std::string text;
  std::optional<size_t> symbol;  // or else it is a quotient
  Size dividend;
  Size divisor;
};

Size::Size(int64_t constant) {
  if (constant != 0) terms_[""].factor = constant;
}

Size Size::of(Atom atom) {
  Size size;
  size.add({{std::make_shared<const Atom>(std::move(atom))}, 1});
  return size;
}

Size Size::symbol(size_t number) { return of({fmt::format("s{}", number), number}); }

void Size::add(Term term) {
  std::ranges::sort(term.atoms, {}, &Atom::text);
  std::string key;
  for (const auto& atom : term.atoms) key += '*' + atom->text;
  if (const auto like = terms_.find(key); like != terms_.end())
    term.factor = times(term.factor, 1) + times(like->second.factor, 1);
  if (term.factor == 0) {
    terms_.erase(key);
  } else {
    terms_[key] = std::move(term);
  }
}

Size operator+(Size a, const Size& b) {
  for (const auto& [key, term] : b.terms_) a.add(term);
  return a;
}

Size operator*(const Size& a, const Size& b) {
  Size result;
  for (const auto& [key, left] : a.terms_) {
    for (const auto& [other_key, right] : b.terms_) {
      Size::Term term{left.atoms, times(left.factor, right.factor)};
      term.atoms.insert(term.atoms.end(), right.atoms.begin(), right.atoms.end());
      result.add(std::move(term));
    }
  }
  return result;
}

// The terms that a divisor of one term goes into stand outside the quotient.
Size operator/(const Size& a, const Size& b) {
  Size whole;
  Size rest;
  const Size::Term* unit =
      b.terms_.size() == 1 && b.terms_.begin()->second.factor > 0 ? &b.terms_.begin()->second : nullptr;
  for (const auto& [key, term] : a.terms_) {
    Size::Term part = term;
    const auto cancels = [&](const std::shared_ptr<const Size::Atom>& atom) {
      const auto same = std::ranges::find(part.atoms, atom->text, &Size::Atom::text);
      return same != part.atoms.end() && (part.atoms.erase(same), true);
    };
    if (unit && term.factor % unit->factor == 0 && std::ranges::all_of(unit->atoms, cancels)) {
      whole.add({part.atoms, term.factor / unit->factor});
    } else {
      rest.add(term);
    }
  }
  if (rest.terms_.empty()) return whole;
  if (!rest.varies() && !b.varies()) return whole + floor_div(rest.at({}), b.at({}));
  // A sum may divide a multiple of itself.
  if (!b.terms_.empty() && b.varies()) {
    const auto& [key, last] = *b.terms_.rbegin();
    const auto like = rest.terms_.find(key);
    if (like != rest.terms_.end() && b * (like->second.factor / last.factor) == rest)
      return whole + like->second.factor / last.factor;
  }
  return whole + Size::of({fmt::format("(({})/({}))", rest.text(), b.text()), {}, rest, b});
}

int64_t Size::at(const Point& point) const {
  int64_t sum = 0;
  for (const auto& [key, term] : terms_) {
    int64_t value = term.factor;
    for (const auto& atom : term.atoms)
      value = times(value, atom->symbol ? point[*atom->symbol]
                                        : floor_div(atom->dividend.at(point), atom->divisor.at(point)));
    sum += terms_.size() > 1 ? times(value, 1) : value;
  }
  return sum;
}

std::set<size_t> Size::symbols() const {
  std::set<size_t> found;
  for (const auto& [key, term] : terms_) {
    for (const auto& atom : term.atoms) {
      if (atom->symbol) found.insert(*atom->symbol);
      found.merge(atom->dividend.symbols());
      found.merge(atom->divisor.symbols());
    }
  }
  return found;
}

Size Size::with(size_t symbol, const Size& value) const {
  Size sum;
  for (const auto& [key, term] : terms_) {
    Size part = term.factor;
    for (const auto& atom : term.atoms) {
      part = part * (atom->symbol == symbol ? value
                     : atom->symbol         ? of(*atom)
                                    : atom->dividend.with(symbol, value) / atom->divisor.with(symbol, value));
    }
    sum = sum + part;
  }
  return sum;
}

std::optional<Size> Size::solved_for(size_t symbol) const {
  int64_t factor = 0;
  for (const auto& [key, term] : terms_) {
    if (term.atoms.empty()) continue;
    if (term.atoms.size() > 1 || !term.atoms[0]->symbol) return std::nullopt;
    if (term.atoms[0]->symbol == symbol) factor = term.factor;
  }
  return std::abs(factor) == 1 ? std::optional(with(symbol, 0) * -factor) : std::nullopt;
}

std::string Size::text() const {
  std::string all;
  for (const auto& [key, term] : terms_) all += fmt::format("{:+}{}", term.factor, key);
  return all;
}

Size product(const Sizes& sizes) {
  Size all = 1;
  for (const Size& size : sizes) all = all * size;
  return all;
}

Shape shape_at(const Sizes& sizes, const Point& point) {
  Shape shape;
  shape.reserve(sizes.size());
  for (const Size& size : sizes) shape.push_back(size.at(point));
  return shape;
}

bool any_varies(const Sizes& sizes) { return std::ranges::any_of(sizes, &Size::varies); }

}  // namespace vkfuse::sizes
