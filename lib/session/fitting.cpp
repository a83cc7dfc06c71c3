#include "session/fitting.hpp"

#include "sizes/boxes.hpp"

namespace vkfuse {

Fitting::Fitting(sizes::Padding padding, const Givens& givens)
    : padding_(std::move(padding)),
      dims_(givens.size()),
      capacities_(givens.size()),
      rooms_(givens.size()),
      point_(padding_.assumed.live) {
  for (size_t i = 0; i < givens.size(); ++i) {
    if (!givens[i].may_be_padded()) continue;
    dims_[i] = &padding_.assumed.inputs.at(givens[i].input->name);
    capacities_[i] = shape_at(*dims_[i], padding_.assumed.capacity);
    for (size_t axis = 0; axis < dims_[i]->size(); ++axis) {
      for (const size_t symbol : (*dims_[i])[axis].symbols()) {
        if ((*dims_[i])[axis] == sizes::Size::symbol(symbol) &&
            std::ranges::count(places_, symbol, &Place::symbol) == 0)
          places_.push_back({symbol, i, axis});
      }
    }
  }
}

bool Fitting::accepts(const Givens& givens) {
  for (size_t i = 0; i < givens.size(); ++i) {
    if (dims_[i] && (!givens[i].stored || givens[i].stored->dtype() != givens[i].input->dtype ||
                     givens[i].shape->size() != dims_[i]->size()))
      return false;
  }
  for (const auto& [symbol, input, axis] : places_) {
    if ((point_[symbol] = (*givens[input].shape)[axis]) > padding_.assumed.capacity[symbol]) return false;
  }
  const auto is_so = [&](const sizes::Size& dim, int64_t size) { return dim.at(point_) == size; };
  for (size_t i = 0; i < givens.size(); ++i) {
    if (dims_[i] && !std::ranges::equal(*dims_[i], *givens[i].shape, is_so)) return false;
  }
  return std::ranges::all_of(padding_.conditions,
                             [&](const sizes::Condition& condition) { return condition.holds(point_); });
}

double Fitting::excess(const SizeHistory& history) const {
  double ratio = 1;
  for (const auto& [symbol, input, axis] : places_)
    ratio *= static_cast<double>(padding_.assumed.capacity[symbol]) /
             static_cast<double>(std::max<int64_t>(history.capacity(input, axis), 1));
  return ratio;
}

void Fitting::fill(const Givens& givens, Tensors& feed, Workers* workers) {
  for (size_t i = 0; i < givens.size(); ++i) {
    if (!dims_[i]) continue;
    const auto& [input, stored, shape, decides] = givens[i];
    if (stored->shape() == capacities_[i]) {
      feed[input->name] = *stored;
      continue;
    }
    Room& room = rooms_[i];
    if (room.tensor.shape() != capacities_[i] || room.tensor.dtype() != input->dtype)
      room = {Tensor({input->dtype, capacities_[i]})};
    if (room.live != *shape) {
      room.live.clear();  // in case of an interruption
      sizes::clear_spare(room.tensor, padding_.zero_padded.contains(input->name), workers);
      room.live = *shape;
    }
    sizes::copy_box(*stored, *shape, room.tensor, 0, workers);
    feed[input->name] = room.tensor;
  }
  if (tabulated_ == point_) return;
  tabulated_.reset();
  for (const sizes::Table& table : padding_.tables) table.fill(point_, feed[table.name] = Tensor(table.type));
  tabulated_ = point_;
}

}  // namespace vkfuse
