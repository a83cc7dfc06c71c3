#include "plan/draft.hpp"

#include "base/text.hpp"
#include "plan/partition.hpp"

namespace vkfuse {
namespace {

// How much slower a variant may be, to spare the device a second copy of its weights.
constexpr double kDuplicationCost = 2;

struct Written {
  const Offer* offer = nullptr;
  Kernel kernel;
  double cycles = HUGE_VAL;
};

// The variants of a family pack their weights alike, so only the first of each can win.
Written write_likeliest(const Task& task, const std::vector<Offer>& offers, const WeightIds& resident) {
  const auto duplicates = [&](const Operand& operand) {
    return operand.role == Operand::Role::weights && would_duplicate(resident, operand.weight.id);
  };
  Written best;
  Names families;
  for (const Offer& offer : offers) {
    if (best.offer && offer.cost >= best.cycles) break;
    if (is_among(offer.family, families)) continue;
    families.push_back(offer.family);
    Kernel kernel = generate(task, offer);
    const double cycles =
        offer.cost * (std::ranges::any_of(kernel.operands, duplicates) ? kDuplicationCost : 1);
    if (!best.offer || cycles < best.cycles) best = {&offer, std::move(kernel), cycles};
  }
  return best;
}

}  // namespace

void find_inputs(Task& task, const Layouts& stored) {
  task.inputs.clear();
  for (const std::string& value : outside_inputs(task.nodes, *task.graph)) {
    const TensorType& type = task.graph->type_of(value);
    const auto found = stored.find(value);
    task.inputs[value] = found != stored.end() ? found->second : Layout{type, word_storage(type.dtype)};
  }
}

std::optional<Draft> draft_of(Task task, Step step, size_t stage, const PlanOptions& options) {
  task.key = step.key;
  const std::vector<Offer> offers = offers_for(task);
  if (offers.empty()) return std::nullopt;
  const auto choice = options.choices.find(step.key);
  const auto tuned = choice == options.choices.end()
                         ? offers.end()
                         : std::ranges::find(offers, choice->second, &Offer::name);
  Written written = tuned == offers.end() ? write_likeliest(task, offers, options.resident)
                                          : Written{&*tuned, generate(task, *tuned), offers[0].cost};
  step.variant = static_cast<const Candidate&>(*written.offer);
  step.candidates.assign(offers.begin(), offers.end());
  for (const auto& [value, layout] : task.inputs) step.inputs.push_back({value, layout});
  const double accesses = written.offer->demand.accesses * written.kernel.read_trips;
  return Draft{std::move(step), std::move(written.kernel), stage, {}, std::move(task), written.cycles,
               accesses};
}

}  // namespace vkfuse
