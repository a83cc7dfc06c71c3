#pragma once

#include <span>

#include "graph/schema.hpp"

// The steps of an RNN, a GRU or an LSTM in one direction, once the input's product is taken.

namespace vkfuse {

// Its result is the state after each step, [steps, batch, parts, hidden]: the hidden values and, of an LSTM,
// the cell's. Beyond an item's length, its state stays as it was.
enum RecurrenceInput : size_t {
  kGateInputs,   // [steps, batch, gates, hidden]
  kGateWeights,  // [hidden, gates, hidden], from a hidden value to the gates
  kStepCounts,   // [batch]
  kFirstState,   // [batch, parts, hidden]
  kGateExtras,   // [gates, hidden]: an LSTM's peepholes, or the recurrent bias of a "gru_linear"
};

enum class CellKind { rnn, gru, gru_linear, lstm };

struct GateFunction {
  std::string_view name;
  std::vector<double> defaults;  // of its alpha and beta, if it has them
  double (*apply)(double x, double a, double b);
  std::string_view glsl;  // of the vec4 x and the floats a and b
};
// ONNX's name, in any case. Throws for an unknown one.
const GateFunction& gate_function(std::string_view name);

struct GateActivation {
  const GateFunction* function;
  double alpha;
  double beta;
};

struct Recurrence {
  explicit Recurrence(const NodeView& view);

  CellKind cell;
  int64_t steps = 0;
  int64_t batch = 0;
  int64_t gates = 0;  // in ONNX's order: z, r, h or i, o, f, c
  int64_t hidden = 0;
  int64_t parts = 1;
  bool reverse;
  bool couples;  // the forget gate is one less the input gate
  double clip;   // of what enters a gate's activation
  std::vector<GateActivation> activations;
};

}  // namespace vkfuse
