#pragma once

#include "base/json.hpp"
#include "verify/verifier.hpp"

namespace vkfuse {

struct VerificationRequest {
  // The user's own outputs, given a graph that has their types.
  std::function<Tensors(const Graph&)> expected = [](const Graph&) { return Tensors(); };
  std::optional<double> tolerance;  // in place of all the limits
  std::function<void(size_t stage, size_t stages, const std::string& name)> progress = [](auto&&...) {};
  // A graph with ranges, and all its inputs, to check the compilation that serves them too.
  const Graph* open = nullptr;
  Tensors given;
};

struct Verification {
  Verifier verifier;
  Names promoted;
  Names keep_fp32;  // the nodes to try, if halves are to blame
  std::string warning;
};

// Checks every pass and every kernel, for a graph whose inputs are bound, or one that needs a script.
Verification verify_model(const Target& target, Graph graph, const Tensors& inputs, const Options& options,
                          const VerificationRequest& request);
Json::Fields verification_json(const Verification& done, const Target& target, const Options& options,
                               bool random_inputs);

}  // namespace vkfuse
