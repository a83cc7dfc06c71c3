#pragma once

#include "graph/graph.hpp"

namespace vkfuse {

// Gathers everything that keeps a model from running, for one error.
class Refusal {
 public:
  // Nodes with the same op and cause share a line.
  void add(const std::string& op, const std::string& cause, const std::string& label);
  // A value at which `--cut-at` would stop short of them.
  void suggest_cut(const std::string& value);
  // Throws `unsupported` if anything was added.
  void raise() const;

 private:
  struct Tally {
    size_t count = 0;
    std::string example;
  };

  std::map<std::string, Tally> tallies_;
  Names cuts_;
};

constexpr const char* kDataDependentShape = "its shape depends on data";

// An input that decides a shape is bound before the run, if it is small. An image, say, is no such setting,
// and makes the shape data-dependent.
bool could_be_setting(const Input& input);

}  // namespace vkfuse
