#pragma once

#include "codegen/function.hpp"

namespace vkfuse {

// Adds `name(variables)`, which gives `width` halves, 4 or 8, in a uvec2 or a uvec4. `elements` maps an index
// below `width` to the elements of which at most one counts.
void define_halves_load(Program& program, const std::string& name, const Variables& variables, int64_t width,
                        const std::function<Elements(const Index&)>& elements);

// The same for a quad of floats, in a vec4.
void define_floats_load(Program& program, const std::string& name, const Variables& variables,
                        const Elements& elements);

// The same for 8 or 16 bytes as they are stored, or else as many of `otherwise`. The element has `width`
// lanes.
bool can_load_bytes(const Task& task, const Element& element, int64_t width);
void define_bytes_load(Program& program, const std::string& name, const Variables& variables, int64_t width,
                       const Element& element, int64_t otherwise);

// As `Program::narrowing`, for an operand that may have been loaded from halves, and so needs no watching.
std::string narrowing_of(Program& program, const std::string& value);

}  // namespace vkfuse
