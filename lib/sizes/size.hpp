#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "base/shape.hpp"

namespace vkfuse::sizes {

// A number for each symbol.
using Point = Ints;

// An integer that follows from the sizes of the inputs: a polynomial of symbols and of quotients. Sums and
// products have one form each, so two that are equal for all sizes mostly compare equal.
class Size {
 public:
  Size(int64_t constant = 0);  // NOLINT(google-explicit-constructor)
  static Size symbol(size_t number);

  friend Size operator+(Size a, const Size& b);
  friend Size operator-(const Size& a, const Size& b) { return a + b * -1; }
  // Throws if a coefficient overflows.
  friend Size operator*(const Size& a, const Size& b);
  // Rounds down. Where the divisor is not positive, it is 0.
  friend Size operator/(const Size& a, const Size& b);
  bool operator==(const Size& other) const { return text() == other.text(); }

  bool varies() const { return terms_.size() > terms_.count(""); }
  int64_t at(const Point& point) const;
  std::set<size_t> symbols() const;
  Size with(size_t symbol, const Size& value) const;
  // The value of `symbol` that makes it zero, if that is a sum of the other symbols.
  std::optional<Size> solved_for(size_t symbol) const;
  std::string text() const;

 private:
  struct Atom;
  struct Term {
    std::vector<std::shared_ptr<const Atom>> atoms;  // sorted by their text
    int64_t factor = 0;
  };

  static Size of(Atom atom);
  void add(Term term);

  std::map<std::string, Term> terms_;  // by their atoms' text
};

using Sizes = std::vector<Size>;

Size product(const Sizes& sizes);
Shape shape_at(const Sizes& sizes, const Point& point);
bool any_varies(const Sizes& sizes);

}  // namespace vkfuse::sizes
