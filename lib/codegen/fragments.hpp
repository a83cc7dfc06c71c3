#pragma once

#include "codegen/function.hpp"

namespace vkfuse {

// A cooperative matrix to be loaded straight from memory. `coopMatLoad` cannot call an accessor, so this
// works only where the index algebra proves the fragment a strided, aligned block of halves.
struct FragmentLoad {
  std::string function;
  std::string type;  // FragmentA or FragmentB
  Variables variables;
  int64_t rows = 0;
  int64_t columns = 0;
  std::function<Element(const Index& row, const Index& column)> element;
};

// Adds `void function(out type, variables)`, or returns false if the operand offers no fragments.
bool define_fragment_load(Program& program, const FragmentLoad& load);

// Adds `name(variables)`, which gives `width` halves, 4 or 8, in a uvec2 or a uvec4. `elements` maps an index
// below `width` to the elements of which at most one counts.
void define_halves_load(Program& program, const std::string& name, const Variables& variables, int64_t width,
                        const std::function<Elements(const Index&)>& elements);

// As `Program::narrowing`, for an operand that may have been loaded from halves, and so needs no watching.
std::string narrowing_of(Program& program, const std::string& value);

}  // namespace vkfuse
