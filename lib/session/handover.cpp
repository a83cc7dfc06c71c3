#include "session/handover.hpp"

#include <algorithm>

#include "base/threads.hpp"

namespace vkfuse {

Handover::Handover(const std::vector<Carried>& carried, const Fitting* fitting, const Executable& executable)
    : fitting_(fitting) {
  for (const Carried& value : carried) {
    Link& link = links_.emplace_back();
    const auto port = std::ranges::find(executable.inputs, value.input().name, &Port::name);
    if (port != executable.inputs.end() && !executable.host_reads.contains(port->name))
      link.input = port - executable.inputs.begin();
    if (!fitting) continue;
    link.output = &fitting->output(value.output());
    link.varies = any_varies(link.output->dims);
    link.live = link.capacity = fitting->capacity_of(link.output->dims);
  }
}

void Handover::list_changes(std::vector<Carried>& carried, bool made_last_run,
                            std::vector<Change>& changes) const {
  changes.clear();
  for (size_t i = 0; i < carried.size(); ++i) {
    const std::optional<Rows> rows = carried[i].take_changes();
    const std::optional<size_t> input = links_[i].input;
    if (made_last_run && rows && input) {
      changes.push_back({*input, *rows, &carried[i].changed()});
    } else {
      carried[i].settle();
    }
  }
}

void Handover::advance_fitted(std::vector<Carried>& carried, const Tensors& results) {
  constexpr size_t kBytesForAThread = 1 << 20;
  size_t bytes = 0;
  for (size_t i = 0; i < carried.size(); ++i) {
    Link& link = links_[i];
    if (link.varies) link.live = fitting_->shape_of(link.output->dims);
    bytes += element_count(link.live) * size_of(carried[i].input().dtype);
    if (!carried[i].is_final() && !link.output->appended_along)
      carried[i].check(results.at(link.output->value).dtype(), link.live);
  }
  Workers(bytes / kBytesForAThread).for_each(carried.size(), [&](size_t i) {
    const Link& link = links_[i];
    const Tensor& whole = results.at(link.output->value);
    TensorType type{whole.dtype(), link.capacity};
    const auto part = whole.bytes().subspan(link.output->offset * size_of(type.dtype), type.bytes());
    carried[i].advance({std::move(type), nullptr, part}, link.live, link.output->appended_along);
  });
}

void Handover::advance(std::vector<Carried>& carried, Tensors& results) {
  if (fitting_) return advance_fitted(carried, results);
  for (const Carried& value : carried) {
    if (!value.is_final())
      value.check(results.at(value.output()).dtype(), results.at(value.output()).shape());
  }
  for (Carried& value : carried) {
    Tensor& result = results.at(value.output());
    std::ranges::count(carried, value.output(), &Carried::output) == 1
        ? value.exchange(result)
        : value.advance(result, result.shape(), std::nullopt);
  }
}

}  // namespace vkfuse
