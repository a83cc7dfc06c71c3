#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/shape.hpp"

namespace vkfuse {

// An integer expression of a shader's variables: a constant plus multiples of variables, quotients and
// remainders. It simplifies as it is built, using each variable's range, so a chain of views ends as plain
// arithmetic and the generator can see whether four neighbours are contiguous.
//
// Division assumes a value that is not negative. A negative one occurs only where a guard discards the
// result, and `within` never vouches for it.
class Index {
 public:
  Index(int64_t constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor)

  // A GLSL uint below `count`. One that `is_unrolled` is likely to be a constant once loops are.
  static Index variable(const std::string& name, int64_t count, bool is_unrolled = false);
  // A component of a vector that is loaded or stored at once. It has no GLSL name: the generator either
  // proves the lanes contiguous or substitutes each.
  static Index lane(int64_t width = 4);
  // The current lane of a GLSL uvec4 whose components are below `count`.
  static Index per_lane(const std::string& name, int64_t count);

  friend Index operator+(const Index& a, const Index& b);
  friend Index operator-(const Index& a, const Index& b) { return a + b * -1; }
  Index operator*(int64_t factor) const;
  Index operator/(int64_t divisor) const;
  Index operator%(int64_t divisor) const;
  bool operator==(const Index& other) const { return glsl() == other.glsl(); }

  // Whether it is always at least 0 and below `count`.
  bool within(int64_t count) const;
  bool multiple_of(int64_t factor) const;
  bool uses_lane() const;
  Index at_lane(int64_t lane) const;
  // Lane 0, if the lanes are consecutive and begin at a multiple of `width`.
  std::optional<Index> aligned_start(int64_t width) const;
  Index with(const std::string& variable, const Index& value) const;
  // The value when `variable` is `value` and every other variable is 0.
  int64_t evaluate(const std::string& variable = {}, int64_t value = 0) const;
  bool is_constant() const { return terms_.empty(); }
  // The terms that unrolling makes constants, as far as they are positive.
  Index unrolled_part() const;

  std::string glsl() const;
  // Terms to add to a uint64_t, each with its sign. A compiler can gather those, as it cannot a sum that may
  // wrap.
  std::string wide_terms() const;

 private:
  struct Atom;
  struct Term {
    std::shared_ptr<const Atom> atom;
    int64_t factor = 0;
  };
  // *this == high * unit + low
  struct Split;

  static Index of(Atom atom);
  static Index merge(const Index& a, const Index& b);
  Index recombined() const;
  Split split(int64_t unit) const;
  int64_t inner_unit(int64_t divisor) const;
  const Atom* lone_atom() const;
  int64_t lowest() const;
  int64_t highest() const;
  bool wraps() const;
  bool is_unrolled() const;
  template <typename Replace>
  Index replaced(const Replace& replace) const;

  std::vector<Term> terms_;  // sorted by the atom's text
  int64_t constant_ = 0;
};

// One index an axis.
using Position = std::vector<Index>;

// Row-major. `unflatten` leaves the first axis unbounded, so an index past the end stays past the end.
Index flatten(const Position& position, const Shape& shape);
Position unflatten(const Index& index, const Shape& shape);
// The same element after a reshape from `from` to `to`.
Position reshape_position(const Position& position, const Shape& from, const Shape& to);
// The element of an operand of `shape` that broadcasts to `position`.
Position broadcast_position(const Position& position, const Shape& shape);

}  // namespace vkfuse
