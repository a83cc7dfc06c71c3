#pragma once

#include "graph/graph.hpp"

// Reading an output as one score a class.

namespace vkfuse::app {

// The number of classes, if the tensor is one score a class for each item of a batch; else 0.
int64_t class_count(const TensorType& type);

enum class ScoreKind {
  probabilities,  // from a sigmoid or a softmax, or otherwise held between 0 and 1
  logits,         // from a linear layer
  unknown,
};
// What a graph with types says of each of its outputs.
std::map<std::string, ScoreKind> score_kinds(Graph graph);

struct Guess {
  int64_t row = 0;
  size_t index = 0;
  double score = 0;
  double probability = 0;
  std::optional<std::string> label;
};
// The `top` best classes of each row, the best first.
std::vector<Guess> best_guesses(const Tensor& tensor, ScoreKind kind, size_t top);

}  // namespace vkfuse::app
