#pragma once

#include "codegen/program.hpp"

namespace vkfuse {

// A uint parameter of a generated function. Its caller must keep it below `count`.
struct Variable {
  std::string name;
  int64_t count = 1;
  bool is_unrolled = false;

  Index index() const { return Index::variable(name, count, is_unrolled); }
  // The four elements that quad number `*this` holds.
  Index lanes() const { return index() * 4 + Index::lane(); }
};
using Variables = std::vector<Variable>;

// The condition 0 <= index < count.
struct Guard {
  Index index;
  int64_t count = 0;
};
using Guards = std::vector<Guard>;

// An element of a value, which counts only where all guards hold.
struct Element {
  std::string value;
  Position position;
  Guards guards;
};
using Elements = std::vector<Element>;

// The GLSL of an index, held below `count` unless it is known to be.
std::string bounded(const Index& index, int64_t count);
// The same as an index.
Index bounded_index(const Index& index, int64_t count);
// The GLSL type of four values: vec4, ivec4 (bool and 8-bit values too) or long4.
std::string vector_type(DType dtype);
std::string float_literal(double value);
// Four copies of a number.
std::string splat(DType dtype, double value);
// A GLSL bool for all `width` lanes at once, if the guards treat them alike. "true" if they always hold.
std::optional<std::string> uniform_condition(const Guards& guards, int64_t width = 4);
// A GLSL bvec4.
std::string lane_condition(const Guards& guards);
// A GLSL ivec4.
std::string lane_values(const Index& index);
// "uint a, uint b"
std::string parameters(const Variables& variables);

// The body of a generated GLSL function. Every value in it is four lanes wide.
//
// `read` is the one mechanism for prologues and views: it follows a value back through the task's nodes,
// mapping the position through each, until it reaches memory. No load leaves its tensor, whatever the
// position.
class Function {
 public:
  explicit Function(Program& program) : program_(&program) {}

  Program& program() { return *program_; }
  const Graph& graph() const { return program_->graph(); }

  // These return a GLSL expression.
  std::string read(const std::string& value, const Position& position);
  std::string read(const Element& element, const std::string& otherwise);
  // The one whose guards hold, or zero. All are floats.
  std::string read_any(const Elements& elements);
  std::string load(const Address& address);
  // Declares a variable named after `stem`.
  std::string let(const std::string& type, const std::string& stem, const std::string& expression);
  std::string fresh(const std::string& stem);

  void line(const std::string& text);
  // A block that runs `trips` times. What was read inside it is forgotten at its end.
  void open(const std::string& header, int64_t trips = 1);
  void close();
  bool mentions(const Variable& variable) const { return text_.find(variable.name) != std::string::npos; }
  // In characters, were its loops unrolled.
  double length() const { return length_; }

  // Adds the function to the program.
  void finish(const std::string& signature);

 private:
  struct Scope {
    std::map<std::string, std::string> known;  // the code of each element that was read
    double trips = 1;                          // with those of the blocks around it
  };

  std::string compute(const std::string& value, const Position& position);

  Program* program_;
  std::string text_;
  double length_ = 0;
  std::vector<Scope> scopes_{1};
  std::map<std::string, int> uses_;
};

// Adds `TYPE name(variables)`, which gives the element, or `otherwise` (zero, if empty) where a guard fails.
void define_load(Program& program, const std::string& name, const Variables& variables,
                 const Element& element, const std::string& otherwise = {});

}  // namespace vkfuse
