// RNN, GRU and LSTM.

#include <algorithm>
#include <cmath>

#include "base/threads.hpp"
#include "graph/recurrence.hpp"
#include "reference/elements.hpp"
#include "reference/kernels.hpp"

namespace vkfuse::reference {
namespace {

using Vector = std::vector<double>;

struct Stepper {
  Recurrence r;
  Vector weights;
  Vector extras;

  double activate(size_t which, double x) const {
    const auto& [function, alpha, beta] = r.activations[which];
    return function->apply(which == 2 ? x : smaller(larger(x, -r.clip), r.clip), alpha, beta);
  }

  Vector product(const Vector& hidden) const {
    Vector sums(r.gates * r.hidden);
    for (int64_t k = 0; k < r.hidden; ++k) {
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += hidden[k] * weights[k * sums.size() + i];
    }
    return sums;
  }

  void step_gru(const Vector& x, Vector& state) const {
    const int64_t n = r.hidden;
    const Vector sums = product(state);
    Vector reset(n);
    for (int64_t i = 0; i < n; ++i)
      reset[i] = activate(0, x[n + i] + sums[n + i]) *
                 (r.cell == CellKind::gru ? state[i] : sums[2 * n + i] + extras[2 * n + i]);
    const Vector again = r.cell == CellKind::gru ? product(reset) : Vector();
    for (int64_t i = 0; i < n; ++i) {
      const double keep = activate(0, x[i] + sums[i]);
      state[i] = (1 - keep) * activate(1, x[2 * n + i] + (again.empty() ? reset[i] : again[2 * n + i])) +
                 keep * state[i];
    }
  }

  void step(const Vector& x, Vector& state) const {
    if (r.gates == 3) return step_gru(x, state);
    const int64_t n = r.hidden;
    const Vector sums = product(state);
    for (int64_t i = 0; i < n; ++i) {
      const auto gate = [&](int64_t g) { return x[g * n + i] + sums[g * n + i]; };
      if (r.cell == CellKind::rnn) {
        state[i] = activate(0, gate(0));
        continue;
      }
      double& cell = state[n + i];
      const auto peeping = [&](int64_t g) { return activate(0, gate(g) + extras[g * n + i] * cell); };
      cell = (r.couples ? 1 - peeping(0) : peeping(2)) * cell + peeping(0) * activate(1, gate(3));
      state[i] = peeping(1) * activate(2, cell);
    }
  }
};

}  // namespace

Results recurrence(const NodeView& view, const TensorType& result) {
  const Recurrence r(view);
  const Stepper stepper{
      r, view.value(kGateWeights).to_doubles(),
      view.node().has_input(kGateExtras) ? view.value(kGateExtras).to_doubles() : Vector(r.gates * r.hidden)};
  Tensor states(result);
  for_ranges(r.batch, r.steps * std::ssize(stepper.weights), [&](int64_t begin, int64_t end) {
    Vector state(r.parts * r.hidden);
    Vector x(r.gates * r.hidden);
    for (int64_t item = begin; item < end; ++item) {
      load(view.value(kFirstState), item * std::ssize(state), state);
      for (int64_t turn = 0; turn < r.steps; ++turn) {
        const int64_t step = r.reverse ? r.steps - 1 - turn : turn;
        load(view.value(kGateInputs), (step * r.batch + item) * std::ssize(x), x);
        if (step < view.value(kStepCounts).get_int(item)) stepper.step(x, state);
        store(states, (step * r.batch + item) * std::ssize(state), state);
      }
    }
  });
  return {states};
}

}  // namespace vkfuse::reference
