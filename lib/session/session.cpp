#include "session/session.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "reference/reference.hpp"
#include "session/binding.hpp"

namespace vkfuse {
namespace {

// Enough for landscape and portrait, each alone and in a batch.
constexpr size_t kMostKept = 4;

bool is_as_declared(const Input& input, const Tensor& value) {
  const auto same = [](const Dim& dim, int64_t size) {
    return !is_open(dim) && std::get<int64_t>(dim) == size;
  };
  return input.dtype == value.dtype() && std::ranges::equal(input.dims, value.shape(), same);
}

}  // namespace

Session::Session(const Target& target, Graph open, Options options)
    : target_(&target),
      open_(std::move(open)),
      options_(std::move(options)),
      deciding_(shape_deciding_inputs(open_)) {}

void Session::write_key(const Tensors& inputs, std::string& key) const {
  key.clear();
  for (const Input& input : open_.inputs) {
    key += ';';
    const auto given = inputs.find(input.name);
    if (given == inputs.end()) continue;
    const Tensor& value = given->second;
    const bool decides = is_among(input.name, deciding_);
    if (!decides && input.default_value.empty() && is_as_declared(input, value)) continue;
    fmt::format_to(std::back_inserter(key), "{}[{}]", name_of(value.dtype()), fmt::join(value.shape(), ","));
    if (decides) key.append(reinterpret_cast<const char*>(value.bytes().data()), value.bytes().size());
  }
}

std::string Session::key_of(const Tensors& inputs) const {
  std::string key;
  write_key(inputs, key);
  return key;
}

bool Session::may_vary(const std::string& input) const {
  return is_open(find_input(open_, input)) || is_among(input, deciding_);
}

bool Session::is_prepared(const Tensors& inputs) {
  write_key(inputs, key_);
  return std::ranges::find(recent_, key_, &Entry::key) != recent_.end();
}

std::shared_ptr<CompiledModel> Session::prepare(const Tensors& inputs) {
  write_key(inputs, key_);
  if (const auto known = std::ranges::find(recent_, key_, &Entry::key); known != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, known);
  } else {
    recent_.push_front({key_, compile(inputs)});
  }
  return latest();
}

std::shared_ptr<CompiledModel> Session::compile(const Tensors& inputs) {
  if (failure_ && key_ == failed_key_) std::rethrow_exception(failure_);
  if (!recent_.empty() && target_->gpu()) target_->gpu()->device().check_process();
  if (recent_.size() == kMostKept) {
    recent_.pop_back();
    if (Gpu* gpu = target_->gpu()) gpu->drop_idle_pipelines();
  }
  try {
    auto model = std::make_shared<CompiledModel>(open_, inputs, *target_, options_, promoted_);
    ++compilations_;
    return model;
  } catch (const Error& error) {
    failed_key_ = key_;
    failure_ = error.kind() == ErrorKind::device ? nullptr : std::current_exception();
    throw;
  }
}

void Session::run(const Tensors& inputs, Tensors& outputs) {
  CompiledModel& model = *prepare(inputs);
  for (size_t round = 0;; ++round) {
    model.runner().run(inputs, outputs);
    if (model.runner().overflowed().empty()) return;
    model.widen(*target_, options_, round);
    promoted_.insert(model.promoted().begin(), model.promoted().end());
    ++compilations_;
  }
}

Names Session::promoted() const {
  Names values;
  for (const auto& [value, reach] : promoted_) values.push_back(value);
  return values;
}

Tensors Session::run(const Tensors& inputs) {
  Tensors outputs;
  run(inputs, outputs);
  return outputs;
}

}  // namespace vkfuse
