#pragma once

#include <unordered_set>

#include "codegen/task.hpp"
#include "graph/bounds.hpp"

namespace vkfuse {

// Smaller tensors cost no time, so halves would gain nothing.
constexpr int64_t kLeastHalves = 1024;

// How far a value's need of fp32's range carries to those that follow from it.
enum class Reach { none, to_next_product, onward };
// The values that were seen to overflow.
using Promotions = std::map<std::string, Reach>;

// Which values may be halves. Under fp16 a float is one only where that pays: if it is large and on its way
// to an op that reads it many times. Even then it keeps 32 bits if the user asks, if it may exceed a half's
// range, or if its use needs more digits.
class PrecisionPlan {
 public:
  // `facts` must have the constants' magnitudes.
  PrecisionPlan(const Graph& graph, const ValueBounds& bounds, const ValueFacts& facts, Precision precision,
                const Promotions& promoted = {}, int64_t least_halves = kLeastHalves);

  Storage storage_of(const std::string& value) const;
  // Whether an anchor may round its operands, weights included, to halves.
  bool takes_halves(const Node& anchor) const;
  // Whether a gather may take its rows from halves.
  bool reads_halves(const Node& gather) const;
  // The magnitude from which a half of this value overflows, or empty if it cannot get there.
  std::optional<float> limit_of(const std::string& value) const;

 private:
  // What the readers of a value ask for.
  enum class Need {
    none,
    stored,  // in 32 bits
    exact,   // computed in fp32 too, if it is still close to the model's inputs
  };
  struct Value {
    Reach wide = Reach::none;
    int depth = 0;  // the most products between it and an input
    bool is_statistic = false;
    bool is_kept = false;
    bool is_centred = false;  // a kernel may subtract two of its halves
    bool is_normalized = false;
    bool is_read_whole = false;  // by any but a product that rounds it to halves
    bool is_reread = false;      // on its way to a product, a pool or a resize
    Need need = Need::none;
  };

  const Value& of(const std::string& value) const;
  void look_forward(const Node& node, bool keep_fp32);
  void look_back(const Node& node);
  Reach reach_of(const Node& node) const;
  Need own_need(const Node& node, const std::string& input) const;
  bool is_exact(const std::string& value) const;
  bool is_large(const std::string& value) const;
  bool fits_halves(const std::string& operand) const;

  const Graph* graph_;
  const ValueBounds* bounds_;
  const ValueFacts* facts_;
  Precision precision_;
  int64_t least_halves_;
  std::unordered_map<std::string, Value> values_;
};

}  // namespace vkfuse
