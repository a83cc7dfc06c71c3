#include "codegen/kernel.hpp"

#include <algorithm>
#include "base/error.hpp"
#include "codegen/function.hpp"
#include "codegen/library.hpp"

namespace vkfuse {
namespace {

constexpr int64_t kCacheLine = 128;

const char* access_to(const Operand& operand) {
  using enum Operand::Role;
  if (operand.role == scratch) return "restrict";
  return operand.role == output || operand.role == alarms ? "writeonly" : "readonly restrict";
}

std::string comment_on(const Operand& operand) {
  if (operand.role == Operand::Role::scratch) return "what one round leaves for the next";
  if (operand.is_constant()) return fmt::format("{} bytes", operand.weight.bytes);
  if (operand.role == Operand::Role::alarms) return "a word for each value that may overflow a half";
  const Layout& layout = operand.layout;
  return fmt::format(
      "{}, {}", to_string({stored_type(layout.storage), layout.stored_shape()}),
      layout.axis ? fmt::format("axis {} in blocks of {}", *layout.axis, layout.block) : "dense");
}

}  // namespace

uint64_t append(Weight& whole, const Weight& tail) {
  if (whole.bytes == 0) {
    whole = tail;
    return 0;
  }
  const uint64_t start = round_up(static_cast<int64_t>(whole.bytes), kCacheLine);
  whole.fill = [head = std::move(whole.fill), bytes = whole.bytes, start, tail](std::span<std::byte> memory) {
    head(memory.first(bytes));
    tail.fill(memory.subspan(start, tail.bytes));
  };
  whole.id = whole.id.then("and " + tail.id.text());
  whole.bytes = start + tail.bytes;
  return start;
}

std::string Kernel::source(const std::vector<uint32_t>& bindings, bool windowed) const {
  std::string text = head;
  std::string pushed = addressed.empty() ? "" : fmt::format(" uint64_t addresses[{}];", addressed.size());
  if (windowed) {
    text += "// NAME_at(n) is where a tensor starts in its binding, for an array of n items to 16 bytes.\n";
    pushed += fmt::format(" uint starts[{}];", operands.size());
  }
  std::string code = body;
  for (size_t i = 0; i < scalars.size(); ++i) {
    const std::string mark = fmt::format("${}$", i);
    const std::string number =
        scalars[i].is_pushed ? fmt::format("scalar{}", i) : float_literal(scalars[i].value);
    if (scalars[i].is_pushed) pushed += fmt::format(" float {};", number);
    for (size_t found = 0; (found = code.find(mark, found)) != std::string::npos;)
      code.replace(found, mark.size(), number);
  }
  if (rounds.size() > 1) pushed += " uint this_round; uint round_groups;";
  if (!pushed.empty()) text += fmt::format("layout(push_constant) uniform Pushed {{{} }};\n", pushed);
  for (size_t i = 0; i < operands.size(); ++i) {
    const Operand& operand = operands[i];
    text += fmt::format("// {}: {}\n", operand.identifier, comment_on(operand));
    const std::string at = operand.identifier + "_at(";
    if (windowed) text += fmt::format("#define {}n) starts[{}] * n\n", at, i);
    // With a binding of its own, "NAME_at(n) + " adds nothing.
    for (std::string* part : {&text, &code}) {
      for (size_t found = 0; !windowed && (found = part->find(at, found)) != std::string::npos;)
        part->erase(found, part->find("+ ", found) + 2 - found);
    }
    for (const auto& [array, type] : operand.arrays) {
      const std::string block = fmt::format("{} buffer {}_block", access_to(operand), array);
      text += operand.is_unbound
                  ? fmt::format(
                        "layout(buffer_reference, buffer_reference_align = 16) {0} {{ {1} items[]; "
                        "}};\n#define {2} {2}_block(addresses[{3}]).items\n",
                        block, type, array, std::ranges::find(addressed, i) - addressed.begin())
                  : fmt::format("layout(binding = {}) {} {{ {} {}[]; }};\n", bindings[i], block, type, array);
    }
  }
  return text + "\n" + library_for(head + body) + code;
}

}  // namespace vkfuse
