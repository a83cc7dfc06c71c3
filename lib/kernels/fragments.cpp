#include "kernels/fragments.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "kernels/views.hpp"

namespace vkfuse {
namespace {

// Whether memory holds zero wherever the guard fails, which is so in the padding of a block.
bool needless(const Guard& guard, const Address& address) {
  const Layout& layout = address.layout;
  if (guard.index.within(guard.count)) return true;
  return layout.axis && address.stored[*layout.axis] == guard.index &&
         layout.stored_shape()[*layout.axis] == guard.count &&
         guard.index.within(round_up(guard.count, layout.block));
}

std::optional<Address> address_of_halves(Program& program, Element& element) {
  std::optional<Address> address = direct_address(program, element);
  if (!address || address->layout.storage != Storage::f16) return std::nullopt;
  std::erase_if(element.guards, [&](const Guard& guard) { return needless(guard, *address); });
  return address;
}

}  // namespace

bool define_fragment_load(Program& program, const FragmentLoad& load) {
  const Variable row{"fragment_row", load.rows};
  const Variable column{"fragment_column", load.columns};
  Element element = load.element(row.index(), column.index());
  const std::optional<Address> address = address_of_halves(program, element);
  if (!address || !element.guards.empty()) return false;
  const Index& offset = address->offset;
  const Index start = offset.with(row.name, 0).with(column.name, 0);
  const int64_t row_step = offset.evaluate(row.name, 1) - offset.evaluate();
  const int64_t column_step = offset.evaluate(column.name, 1) - offset.evaluate();
  const int64_t stride = std::max(row_step, column_step);
  const bool strided = offset == start + row.index() * row_step + column.index() * column_step &&
                       std::min(row_step, column_step) == 1;
  if (!strided || stride % 8 != 0 || !start.multiple_of(8) ||
      !offset.within(static_cast<int64_t>(address->layout.bytes() / 2))) {
    return false;
  }
  program.add_code(
      fmt::format("void {}(out {} fragment, {}) {{\n  coopMatLoad(fragment, {}, {}, {}, {});\n}}\n",
                  load.function, load.type, parameters(load.variables), program.array(*address, 8),
                  program.subscript(*address, 8, (start / 8).glsl()), stride / 8,
                  column_step == 1 ? "ROW_MAJOR" : "COLUMN_MAJOR"));
  return true;
}

void define_octet_load(Program& program, const std::string& name, const Variables& variables,
                       const std::function<Element(const Index&)>& element) {
  Function function(program);
  Element whole = element(Index::lane(8));
  const std::optional<Address> address = address_of_halves(program, whole);
  const std::optional<Index> start = address ? address->offset.aligned_start(8) : std::nullopt;
  const std::optional<std::string> condition = uniform_condition(whole.guards, 8);
  if (address && start && condition) {
    const std::string item = bounded(*start / 8, ceil_div(address->layout.elements(), 8));
    const std::string octet =
        fmt::format("{}[{}]", program.array(*address, 8), program.subscript(*address, 8, item));
    function.line(*condition == "true"
                      ? "return " + octet + ";"
                      : fmt::format("return mix(uvec4(0u), {}, bvec4({}));", octet, *condition));
  } else {
    const std::string low = function.read(element(Index::lane()), "vec4(0.0)");
    const std::string high = function.read(element(Index::lane() + 4), "vec4(0.0)");
    function.line(fmt::format("return uvec4(pack_half4({}), pack_half4({}));", low, high));
  }
  function.finish(fmt::format("uvec4 {}({})", name, parameters(variables)));
}

}  // namespace vkfuse
