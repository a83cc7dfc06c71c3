#include "runtime/compilations.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "reference/reference.hpp"
#include "runtime/binding.hpp"

namespace vkfuse {
namespace {

// Enough for landscape and portrait, each alone and in a batch.
constexpr size_t kMostKept = 4;

}  // namespace

Compilations::Compilations(Graph open, const Target& target, CompileOptions options)
    : open_(std::move(open)),
      target_(&target),
      options_(std::move(options)),
      deciding_(shape_deciding_inputs(open_)) {}

std::string Compilations::key_of(const Tensors& inputs) const {
  std::string key;
  for (const auto& [name, value] : inputs) {
    key += fmt::format("{} {} {};", name.size(), name, to_string(value.type()));
    if (is_among(name, deciding_))
      key.append(reinterpret_cast<const char*>(value.bytes().data()), value.bytes().size());
  }
  return key;
}

bool Compilations::may_vary(const std::string& input) const {
  return is_open(find_input(open_, input)) || is_among(input, deciding_);
}

std::shared_ptr<CompiledModel> Compilations::find(const Tensors& inputs) {
  const std::string key = key_of(inputs);
  if (const auto known = std::ranges::find(recent_, key, &Entry::key); known != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, known);
  } else {
    if (recent_.size() == kMostKept) {
      recent_.pop_back();
      if (Gpu* gpu = target_->gpu()) gpu->drop_idle_pipelines();
    }
    Entry& entry = recent_.emplace_front(Entry{key});
    try {
      Graph graph = open_;
      bind_inputs(graph, inputs);
      entry.model = std::make_shared<CompiledModel>(std::move(graph), *target_, options_);
      ++count_;
    } catch (...) {
      entry.failure = std::current_exception();
    }
  }
  if (recent_.front().failure) std::rethrow_exception(recent_.front().failure);
  return recent_.front().model;
}

}  // namespace vkfuse
