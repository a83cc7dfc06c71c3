#include "model.hpp"

#include "base/text.hpp"
#include "formats/tensor_file.hpp"
#include "reports/profile.hpp"
#include "reports/verification.hpp"
#include "reports/warnings.hpp"
#include "session/binding.hpp"

namespace vkfuse::python {
namespace {

Graph with_options(ModelFile& file, const Options& options) {
  apply_options(file.graph, options, file.dropped_inputs);
  return std::move(file.graph);
}

Tensors fitted_outputs(const Graph& typed, const Tensors& expected) {
  Tensors fit;
  for (const auto& [name, tensor] : expected) {
    if (!is_among(name, typed.outputs))
      fail(ErrorKind::usage, "the model has no output '{}'{}", name, did_you_mean(name, typed.outputs));
    const TensorType& type = typed.type_of(name);
    const Input output{name, type.dtype, {type.shape.begin(), type.shape.end()}};
    fit[name] =
        within("the expected output", [&, &array = tensor] { return fit_to_input({array}, output).tensor; });
  }
  return fit;
}

}  // namespace

Model::Model(std::shared_ptr<const Target> target, ModelFile file, const Options& options, News& news)
    : target_(std::move(target)),
      options_(options),
      dropped_inputs_(file.dropped_inputs),
      session_(*target_, with_options(file, options), options) {
  if (session_.prepare_ahead()) tell_of_compilation(news);
  const Gpu* gpu = target_->gpu();
  if (gpu && gpu->info().capabilities.software && !options.has("device"))
    news.notes.push_back("found no GPU, so using the software device " + gpu->info().name);
}

std::unique_lock<std::mutex> Model::lock() {
  if (Gpu* gpu = target_->gpu()) gpu->device().check_process();
  return std::unique_lock(mutex_);
}

void Model::tell_once(Names& list, std::string text) {
  constexpr size_t kMostRemembered = 1024;
  if (told_.size() == kMostRemembered) told_.clear();
  if (told_.insert(text).second) list.push_back(std::move(text));
}

void Model::tell_of_compilation(News& news) {
  if (std::exchange(compilations_told_, session_.compilations()) == session_.compilations()) return;
  const Work work = session_.work({});
  for (std::string& warning : warnings_of(work, *target_, options_))
    tell_once(news.warnings, std::move(warning));
  if (const Names promoted = session_.promoted(); !promoted.empty()) {
    tell_once(
        news.notes,
        fmt::format(
            "halves overflowed, so these are now in fp32: {}; `vkfuse optimize` with a tolerance saves that",
            abridge(promoted, 5)));
  }
  for (const std::string& pin : session_.pinned()) tell_once(news.notes, pin_note(pin));
  news.notes.push_back(fmt::format("compilation {} has {}", compilations_told_,
                                   count_of(work.plan().dispatch_count(), "dispatch")));
}

Tensors Model::fitted(const Tensors& given, News& news, bool are_all) {
  Tensors inputs;
  for (const auto& [name, tensor] : given) {
    if (is_among(name, dropped_inputs_)) continue;
    const Input& input = find_input(graph(), name);
    LoadedTensor fit = within("an input", [&, &array = tensor] { return fit_to_input({array}, input); });
    for (const std::string& note : fit.notes)
      tell_once(news.notes, fmt::format("input '{}': {}", name, note));
    inputs.emplace(name, std::move(fit.tensor));
  }
  if (are_all) require_values(graph(), inputs);
  return inputs;
}

Tensors Model::fitted_or_random(const std::optional<Tensors>& given, News& news) {
  if (given) return fitted(*given, news);
  return random_inputs(typed_inputs(graph()), static_cast<uint32_t>(options_.number("seed", 0)));
}

Model::Outputs Model::room_for(const std::vector<Port>& ports) {
  std::swap(lent_[0], lent_[1]);
  Outputs& outputs = lent_[0];
  outputs.resize(ports.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    const auto first =
        static_cast<size_t>(std::ranges::find(ports, ports[i].name, &Port::name) - ports.begin());
    if (first < i) {
      outputs[i] = outputs[first];
    } else if (outputs[i].use_count() != 1 || outputs[i]->type() != ports[i].type) {
      outputs[i] = std::make_shared<Tensor>(ports[i].type);
    }
  }
  return outputs;
}

Model::Outputs Model::run(const Tensors& given, News& news) {
  const auto held = lock();
  const Tensors inputs = fitted(given, news);
  // A script's outputs have no types before it has run.
  Outputs outputs = session_.prepare(inputs) ? room_for(session_.output_types()) : Outputs();
  Tensors named;
  for (size_t i = 0; i < outputs.size(); ++i) named.emplace(output_names()[i], *outputs[i]);
  session_.run(inputs, named);
  while (outputs.size() < output_names().size())
    outputs.push_back(std::make_shared<Tensor>(named.at(output_names()[outputs.size()])));
  tell_of_compilation(news);
  return outputs;
}

Json Model::profile(const std::optional<Tensors>& given, size_t runs, News& news) {
  const auto held = lock();
  if (!target_->gpu() || !target_->gpu()->info().timestamps)
    fail(ErrorKind::usage, "a profile needs a Vulkan device with timestamps");
  const Tensors inputs = fitted_or_random(given, news);
  Tensors outputs;
  session_.run(inputs, outputs, Advance::no);
  tell_of_compilation(news);
  const Work work = session_.work(inputs);
  return profile_json(work.plan(), time_kernels(*target_, work, runs));
}

Json Model::verify(const std::optional<Tensors>& given, const Tensors& expected,
                   std::optional<double> tolerance, News& news) {
  const auto held = lock();
  Graph bound = graph();
  Tensors all = fitted_or_random(given, news);
  all.merge(session_.state());
  const Tensors inputs = session_.is_scripted() ? all : bind_inputs(bound, all);
  const VerificationRequest request{
      .expected = [&](const Graph& typed) { return fitted_outputs(typed, expected); },
      .tolerance = tolerance,
      .open = graph().ranges.empty() ? nullptr : &graph(),
      .given = all};
  const Verification done = verify_model(*target_, std::move(bound), inputs, options_, request);
  return Json::object(verification_json(done, *target_, options_, !given));
}

Tensors Model::state() {
  const auto held = lock();
  return session_.state();
}

void Model::set_state(const Tensors& values, News& news) {
  const auto held = lock();
  session_.set_state(fitted(values, news, false));
}

void Model::reset() {
  const auto held = lock();
  session_.reset();
}

Json Model::status() {
  const auto held = lock();
  const bool is_typed = (session_.compilations() > 0 || session_.is_scripted()) &&
                        session_.output_types().size() == output_names().size();
  std::vector<Json> outputs;
  for (size_t i = 0; i < output_names().size(); ++i) {
    const TensorType* type = is_typed ? &session_.output_types()[i].type : nullptr;
    outputs.push_back(Json::object({{"name", output_names()[i]},
                                    {"dtype", type ? Json(name_of(type->dtype)) : Json()},
                                    {"shape", type ? Json(type->shape) : Json()}}));
  }
  return Json::object({{"compilations", session_.compilations()},
                       {"promoted", session_.promoted()},
                       {"pinned", session_.pinned()},
                       {"weight_bytes", target_->gpu() ? target_->gpu()->weights().bytes() : 0},
                       {"outputs", outputs}});
}

}  // namespace vkfuse::python
