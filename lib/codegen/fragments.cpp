#include "codegen/fragments.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "codegen/views.hpp"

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

std::optional<Address> address_in(Program& program, Element& element, Storage storage) {
  std::optional<Address> address = direct_address(program, element);
  if (!address || address->layout.storage != storage) return std::nullopt;
  // Outside its guards a byte is its zero point, which memory does not hold.
  if (storage != Storage::i8)
    std::erase_if(element.guards, [&](const Guard& guard) { return needless(guard, *address); });
  return address;
}

// Whether the guards alone keep the element inside its value, padding lanes apart.
bool stays_inside(const Element& element, const Shape& shape) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Index& index = element.position[axis];
    const auto holds_it = [&](const Guard& guard) {
      return guard.index == index && guard.count <= shape[axis];
    };
    if (!index.within(shape[axis]) && std::none_of(element.guards.begin(), element.guards.end(), holds_it))
      return false;
  }
  return true;
}

// Of `words`. If the code goes by address, it is TYPE(ADDRESS).items[ITEM].
struct GuardedLoad {
  static constexpr std::string_view kItems = ").items[";

  std::string condition;
  std::string code;

  bool is_by_address() const { return code.find(kItems) != std::string::npos; }
  std::string type() const { return code.substr(0, code.find('(')); }
  std::string address() const { return code.substr(0, code.find(kItems)).substr(type().size() + 1); }
  std::string item() const {
    return code.substr(0, code.size() - 1).substr(code.find(kItems) + kItems.size());
  }

  std::string statement() const {
    if (condition == "true") return "words = " + code + ";";
    if (!is_by_address()) return fmt::format("if ({}) words = {};", condition, code);
    // Under the guard, an address would be computed anew for each load that shares it.
    return fmt::format("{{ {0} at = {0}({1}); if ({2}) words = at.items[{3}]; }}", type(), address(),
                       condition, item());
  }
};

// Null unless the elements lie side by side in memory and share their guards.
std::optional<GuardedLoad> load_if_guarded(Program& program, Element element, int64_t width,
                                           Storage storage) {
  const bool inside = stays_inside(element, program.graph().shape_of(element.value));
  const std::optional<Address> address = address_in(program, element, storage);
  if (!address) return std::nullopt;
  const std::optional<Index> start = address->offset.aligned_start(width);
  const std::optional<std::string> condition = uniform_condition(element.guards, width);
  if (!start || !condition) return std::nullopt;
  const Index item = *start / width;

  const int64_t items = ceil_div(address->layout.elements(), width);
  return GuardedLoad{*condition,
                     program.item_at(*address, width, inside ? item : bounded_index(item, items))};
}

// One load from whichever address applies. A second load into the same registers would wait for the first.
GuardedLoad either_of(const GuardedLoad& a, const GuardedLoad& b, int64_t item_bytes) {
  const bool share_item = a.item() == b.item();
  const auto address_of = [&](const GuardedLoad& load) {
    return load.address() +
           (share_item ? "" : fmt::format(" + uint64_t({}) * {}ul", load.item(), item_bytes));
  };
  return {fmt::format("({}) || ({})", a.condition, b.condition),
          fmt::format("{}({} ? {} : {}).items[{}]", a.type(), a.condition, address_of(a), address_of(b),
                      share_item ? a.item() : "0u")};
}

}  // namespace

std::string narrowing_of(Program& program, const std::string& value) {
  const Task& task = program.task();
  const std::string* source = &value;
  while (const Node* node = task.producer(*source)) {
    if (!moves_indices(*node, program.graph())) break;
    source = node->inputs.data();
  }
  const auto input = task.inputs.find(*source);
  return input != task.inputs.end() && input->second.storage == Storage::f16 ? "pack_half4"
                                                                             : program.narrowing(value);
}

void define_floats_load(Program& program, const std::string& name, const Variables& variables,
                        const Elements& elements) {
  Function function(program);
  function.line("vec4 words = vec4(0.0);");
  const auto load =
      elements.size() == 1 ? load_if_guarded(program, elements[0], 4, Storage::f32) : std::nullopt;
  function.line(load ? load->statement() : "words = " + function.read_any(elements) + ";");
  function.line("return words;");
  function.finish(fmt::format("vec4 {}({})", name, parameters(variables)));
}

bool can_load_bytes(const Task& task, const Element& element, int64_t width) {
  Program trial(task);
  return load_if_guarded(trial, element, width, Storage::i8).has_value();
}

void define_bytes_load(Program& program, const std::string& name, const Variables& variables, int64_t width,
                       const Element& element, int64_t otherwise) {
  Function function(program);
  function.line(fmt::format("uvec{0} words = uvec{0}({1:#x}u);", width / 4,
                            static_cast<uint8_t>(otherwise) * 0x01010101U));
  const std::optional<GuardedLoad> load = load_if_guarded(program, element, width, Storage::i8);
  if (!load) unsupported("the bytes of '{}' do not lie side by side", element.value);
  function.line(load->statement());
  function.line("return words;");
  function.finish(fmt::format("uvec{} {}({})", width / 4, name, parameters(variables)));
}

void define_halves_load(Program& program, const std::string& name, const Variables& variables, int64_t width,
                        const std::function<Elements(const Index&)>& elements) {
  const std::string type = fmt::format("uvec{}", width / 2);
  Function function(program);
  function.line(fmt::format("{0} words = {0}(0u);", type));
  const Elements wholes = elements(Index::lane(width));
  std::vector<GuardedLoad> loads;
  std::vector<size_t> computed;
  for (size_t i = 0; i < wholes.size(); ++i) {
    // Selecting after the load would make the kernel wait for it here, long before it needs the value.
    const std::optional<GuardedLoad> load = load_if_guarded(program, wholes[i], width, Storage::f16);
    load ? loads.push_back(*load) : computed.push_back(i);
  }
  if (loads.size() == 2 && std::ranges::all_of(loads, &GuardedLoad::is_by_address))
    loads = {either_of(loads[0], loads[1], 2 * width)};
  for (const GuardedLoad& load : loads) function.line(load.statement());
  for (const size_t i : computed) {
    const bool branches = wholes.size() > 1;
    if (branches)
      function.open(fmt::format("if ({})", uniform_condition(wholes[i].guards, width).value_or("true")));
    Names quads;
    for (int64_t first = 0; first < width; first += 4) {
      quads.push_back(narrowing_of(program, wholes[i].value) + "(" +
                      function.read(elements(Index::lane() + first)[i], "vec4(0.0)") + ")");
    }
    function.line(fmt::format("words |= {}({});", type, join(quads, ", ")));
    if (branches) function.close();
  }
  function.line("return words;");
  function.finish(fmt::format("{} {}({})", type, name, parameters(variables)));
}

}  // namespace vkfuse
