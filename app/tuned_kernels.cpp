#include "tuned_kernels.hpp"

namespace vkfuse::app {
namespace {

Json terms_json(const Demand& demand, const Capabilities& capabilities) {
  const Terms terms = terms_of(demand, capabilities);
  Json::Fields fields;
  for (const TermName& term : kTermNames) fields.emplace_back(term.name, terms.*term.member);
  return Json::object(fields);
}

}  // namespace

Json kernels_json(const std::vector<TunedKernel>& tuned, const Capabilities& capabilities) {
  std::vector<Json> kernels;
  for (const TunedKernel& kernel : tuned) {
    std::vector<Json> variants;
    for (const auto& [variant, ms] : kernel.ranking) {
      variants.push_back(Json::object(
          {{"variant", variant.name}, {"ms", ms}, {"terms", terms_json(variant.demand, capabilities)}}));
    }
    kernels.push_back(Json::object({{"key", kernel.key}, {"uses", kernel.uses}, {"variants", variants}}));
  }
  return kernels;
}

}  // namespace vkfuse::app
