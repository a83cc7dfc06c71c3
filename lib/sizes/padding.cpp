#include "sizes/padding.hpp"

#include "base/error.hpp"
#include "sizes/tracer.hpp"

namespace vkfuse::sizes {
namespace {

constexpr int kMostRevisions = 64;

bool any_symbol(const Assumptions& assumed) {
  return std::ranges::any_of(assumed.inputs, [](const auto& input) { return any_varies(input.second); });
}

}  // namespace

bool Condition::holds(const Point& point) const {
  const int64_t value = size.at(point);
  return kind == Kind::zero ? value == 0 : kind == Kind::not_zero ? value != 0 : value >= 0;
}

std::optional<Padding> pad_graph(const Graph& graph, Assumptions assumed, Names& pins) {
  for (int round = 0; round < kMostRevisions && any_symbol(assumed); ++round) {
    try {
      return Tracer(graph, assumed).run();
    } catch (const Revision& revision) {
      assumed.capacity = revision.capacity;
      for (const auto& [symbol, value] : revision.symbols) {
        for (auto& [name, dims] : assumed.inputs) {
          for (Size& dim : dims) dim = dim.with(symbol, value);
        }
        if (!value.varies())
          pins.push_back(fmt::format("{}, by {}", assumed.symbol_names[symbol], revision.cause));
      }
    } catch (const Error& error) {
      // If the model is at fault, compiling it for the live sizes will say so.
      pins.push_back(fmt::format("every size, since at their capacities {}", error.what()));
      break;
    }
  }
  return std::nullopt;
}

}  // namespace vkfuse::sizes
