#include "session/session.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/threads.hpp"
#include "reference/reference.hpp"
#include "session/binding.hpp"
#include "session/scripted.hpp"
#include "sizes/boxes.hpp"

namespace vkfuse {
namespace {

constexpr size_t kMostKept = 8;
constexpr size_t kMostPinsListed = 8;
// Of a compilation's room to that of the one that the sizes would get.
constexpr double kMostExcess = 2;

bool is_as_declared(const Given& given) {
  const auto same = [](const Dim& dim, int64_t size) {
    return !is_open(dim) && std::get<int64_t>(dim) == size;
  };
  return given.input->has_rank && given.input->dtype == given.stored->dtype() &&
         std::ranges::equal(given.input->dims, *given.shape, same);
}

void append_bytes(std::string& key, std::span<const std::byte> bytes) {
  key.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

void write_keys(const Givens& givens, std::string& settings, std::string& shapes) {
  settings.clear();
  shapes.clear();
  for (const Given& given : givens) {
    settings += given.stored && !given.input->default_value.empty() ? '+' : ';';
    shapes += ';';
    if (!given.stored || (!given.decides && is_as_declared(given))) continue;
    std::string& key = given.decides ? settings : shapes;
    key += {static_cast<char>('a' + static_cast<int>(given.stored->dtype())),
            static_cast<char>(given.shape->size())};
    append_bytes(key, std::as_bytes(std::span(*given.shape)));
    if (given.decides) append_bytes(key, given.stored->bytes());
  }
}

void look_up(Givens& givens, const Tensors& inputs) {
  for (Given& given : givens) {
    const auto value = inputs.find(given.input->name);
    given.stored = value == inputs.end() ? nullptr : &value->second;
    given.shape = given.stored ? &given.stored->shape() : nullptr;
  }
}

}  // namespace

Session::Session(const Target& target, Graph open, Options options, Staging staging)
    : target_(&target),
      open_(std::move(open)),
      options_(std::move(options)),
      carried_(staging == Staging::as_needed ? carried_values(open_, options_) : std::vector<Carried>()),
      output_names_(open_.outputs),
      history_(open_) {
  if (staging == Staging::as_needed && needs_script(open_))
    scripted_ = std::make_unique<Scripted>(target, open_, options_);
  const Names deciding = scripted_ ? Names() : shape_deciding_inputs(open_);
  for (const Input& input : open_.inputs)
    givens_.push_back({.input = &input, .decides = is_among(input.name, deciding)});
  for (const Carried& value : carried_) std::erase(output_names_, value.output());
  std::ranges::sort(carried_, {},
                    [&](const Carried& value) { return &find_input(open_, value.input().name); });
  changes_.meanwhile = [this] { std::ranges::for_each(carried_, &Carried::settle); };
}

Session::~Session() = default;

std::string Session::key_of(const Tensors& inputs) const {
  Givens givens = givens_;
  look_up(givens, inputs);
  std::string settings;
  std::string shapes;
  write_keys(givens, settings, shapes);
  return settings + shapes;
}

bool Session::may_vary(const std::string& input) const {
  const Given& given = givens_[&find_input(open_, input) - open_.inputs.data()];
  return is_open(*given.input) || given.decides || scripted_;
}

void Session::gather(const Tensors& inputs) {
  look_up(givens_, inputs);
  auto value = carried_.begin();
  for (Given& given : givens_) {
    if (!given.input->is_carried) continue;
    if (given.stored) value->set(*given.stored);
    if (!value->is_set()) value->start(open_, inputs);
    given.stored = &value->stored();
    given.shape = &value++->shape();
  }
  write_keys(givens_, settings_, shapes_);
  if (shapes_ != recorded_) history_.record(givens_);
  recorded_ = shapes_;
}

// To bind a graph with. Only the values that decide a shape are real.
Tensors Session::stand_ins() const {
  Tensors values;
  for (const Given& given : givens_) {
    if (given.stored)
      values[given.input->name] = given.stored->shape() == *given.shape
                                      ? *given.stored
                                      : Tensor({given.stored->dtype(), *given.shape});
  }
  return values;
}

Session::Entry* Session::find() {
  if (is_selected_ && recent_.front().settings == settings_ && recent_.front().shapes == shapes_)
    return &recent_.front();
  is_selected_ = false;
  Entry* best = nullptr;
  double least = HUGE_VAL;
  for (Entry& entry : recent_) {
    if (entry.settings != settings_) continue;
    if (!entry.fitting && entry.shapes == shapes_) return &entry;
    if (!entry.fitting || !entry.fitting->accepts(givens_)) continue;
    const double excess = entry.fitting->excess(history_);
    if (excess >= least || (excess > kMostExcess && !entry.is_ahead && entry.shapes != shapes_)) continue;
    best = &entry;
    least = excess;
  }
  return best;
}

bool Session::is_prepared(const Tensors& inputs) {
  gather(inputs);
  return find() != nullptr;
}

Session::Entry& Session::select(bool may_pad) {
  const Entry* found = may_pad ? find() : nullptr;
  if (!found) {
    compile(may_pad);
    found = find();
  }
  recent_.splice(recent_.begin(), recent_,
                 std::ranges::find_if(recent_, [&](const Entry& entry) { return &entry == found; }));
  Entry& entry = recent_.front();
  if (entry.shapes != shapes_ || entry.outputs.empty()) list_outputs(entry);
  entry.shapes = shapes_;
  is_selected_ = true;
  return entry;
}

void Session::list_outputs(Entry& entry) const {
  entry.outputs.clear();
  for (const std::string& name : output_names_) {
    TensorType type = entry.model->graph().type_of(name);
    if (entry.fitting) type.shape = entry.fitting->shape_of(entry.fitting->output(name).dims);
    entry.outputs.push_back({name, std::move(type)});
  }
}

std::shared_ptr<CompiledModel> Session::prepare(const Tensors& inputs) {
  if (scripted_) return nullptr;
  gather(inputs);
  return select(true).model;
}

bool Session::prepare_ahead() {
  if (scripted_) return false;
  if (std::ranges::none_of(open_.inputs, [&](const Input& input) { return may_vary(input.name); }))
    return prepare({}) != nullptr;
  if (open_.ranges.empty() || !carried_.empty() || std::ranges::any_of(givens_, &Given::decides))
    return false;
  // A dimension with no range is most likely a batch of one. If that makes no sense, the first run will tell.
  Tensors largest;
  for (const Input& input : open_.inputs) {
    Shape shape;
    for (const Dim& dim : input.dims) {
      const auto* name = std::get_if<std::string>(&dim);
      shape.push_back(!name                          ? std::get<int64_t>(dim)
                      : open_.ranges.contains(*name) ? open_.ranges.at(*name).most
                                                     : 1);
    }
    if (input.default_value.empty()) largest[input.name] = Tensor({input.dtype, shape});
  }
  bool is_ready = true;
  try {
    prepare(largest);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::device) throw;
    is_ready = is_compiled_ahead_ = false;
  }
  history_ = SizeHistory(open_);
  recorded_.clear();
  return is_ready;
}

void Session::compile(bool may_pad) {
  is_selected_ = false;
  if (failure_ && settings_ + shapes_ == failed_key_) std::rethrow_exception(failure_);
  if (!recent_.empty() && target_->gpu()) target_->gpu()->device().check_process();
  try {
    // The interpreter is the oracle of padding too.
    if (may_pad && !target_->is_cpu()) {
      for (const sizes::Assumptions& rung :
           is_compiled_ahead_ ? std::vector<sizes::Assumptions>() : history_.assume_ahead(givens_))
        is_compiled_ahead_ |= compile_padded(rung, true);
      if (find() || compile_padded(history_.assume(givens_), false)) return;
    }
    add({settings_, shapes_}, open_, stand_ins());
  } catch (const Error& error) {
    failed_key_ = settings_ + shapes_;
    failure_ = error.kind() == ErrorKind::device ? nullptr : std::current_exception();
    throw;
  }
}

// Whatever fails at a capacity, even for want of memory, may still do for the live sizes.
bool Session::compile_padded(sizes::Assumptions assumed, bool is_ahead) {
  if (assumed.capacity.empty()) return false;
  Graph graph = open_;
  freeze_inputs(graph, stand_ins());
  if (!std::ranges::all_of(graph.inputs,
                           [&](const Input& input) { return assumed.inputs.contains(input.name); }))
    return false;
  for (const Carried& value : carried_) assumed.carried.emplace(value.output(), value.input().name);
  Names pins;
  std::optional<sizes::Padding> padding = sizes::pad_graph(graph, std::move(assumed), pins);
  for (std::string& pin : pins) {
    if (!is_among(pin, pinned_) && pinned_.size() < kMostPinsListed) pinned_.push_back(std::move(pin));
  }
  if (!padding) return false;
  graph = std::move(padding->graph);
  auto fitting = std::make_unique<Fitting>(std::move(*padding), givens_);
  if (!is_ahead && !fitting->accepts(givens_)) return false;
  try {
    add({settings_, is_ahead ? "" : shapes_, nullptr, std::move(fitting), is_ahead}, std::move(graph), {});
    return true;
  } catch (const Error&) {
    return false;
  }
}

void Session::add(Entry entry, Graph graph, const Tensors& inputs) {
  synchronized_ = nullptr;
  if (std::ranges::count(recent_, false, &Entry::is_ahead) >= std::ptrdiff_t{kMostKept}) {
    recent_.erase(std::prev(std::find_if(recent_.rbegin(), recent_.rend(), [](const Entry& old) {
                              return !old.is_ahead;
                            }).base()));
    if (Gpu* gpu = target_->gpu()) gpu->drop_idle_pipelines();
  }
  entry.model = std::make_shared<CompiledModel>(std::move(graph), inputs, *target_, options_, promoted_);
  recent_.push_back(std::move(entry));
  ++compilations_;
}

void Session::execute(Entry& entry, const Tensors& inputs, Tensors& outputs) {
  CompiledModel& model = *entry.model;
  const bool made_last_run = std::exchange(synchronized_, nullptr) == &model.runner();
  for (size_t round = 0;; ++round) {
    if (!entry.handover)
      entry.handover = std::make_unique<Handover>(carried_, entry.fitting.get(), model.runner().executable());
    entry.handover->list_changes(carried_, made_last_run && round == 0, changes_.inputs);
    model.runner().run(inputs, outputs, changes_);
    if (model.runner().overflowed().empty()) break;
    entry.handover.reset();  // since the next plan may read other values on the host
    model.widen(*target_, options_, round);
    promoted_.insert(model.promoted().begin(), model.promoted().end());
    ++compilations_;
  }
  synchronized_ = &model.runner();
}

void Session::run_staged(Entry& entry, Tensors& outputs, Advance advance) {
  Fitting* const fitting = entry.fitting.get();
  auto value = carried_.begin();
  for (size_t i = 0; i < givens_.size(); ++i) {
    const Given& given = givens_[i];
    const std::string& name = given.input->name;
    if (given.input->is_carried) {
      value->resize(fitting && !given.decides ? fitting->capacity_of(i) : value->shape());
      ++value;
    }
    if (!given.stored) entry.feed.erase(name);
    if (!fitting && given.stored) entry.feed[name] = *given.stored;
  }
  if (fitting) fitting->fill(givens_, entry.feed, entry.model->runner().copiers());
  // An output with no spare room needs no copy. Each run lends it anew.
  const auto fits = [&](const Port& port) { return entry.model->graph().type_of(port.name) == port.type; };
  for (const Port& port : entry.outputs) {
    Tensor& output = outputs[port.name];
    if (output.type() != port.type) output = Tensor(port.type);
    if (fits(port)) {
      entry.results[*entry.lent.insert(port.name).first] = output;
    } else if (entry.lent.erase(port.name) > 0) {
      entry.results.erase(port.name);
    }
  }
  execute(entry, entry.feed, entry.results);
  for (const Port& port : entry.outputs) {
    if (!fits(port))
      sizes::copy_box(entry.results.at(port.name), port.type.shape, outputs.at(port.name), 0,
                      entry.model->runner().copiers());
  }
  if (advance == Advance::yes) entry.handover->advance(carried_, entry.results);
}

void Session::run_scripted(const Tensors& inputs, Tensors& outputs, Advance advance) {
  Tensors given = inputs;
  for (const Carried& value : carried_) given[value.input().name] = value.value();
  const Tensors results = scripted_->run(given, advance);
  scripted_outputs_.clear();
  for (const std::string& name : output_names_) {
    const Tensor& result = results.at(name);
    Tensor& output = outputs[name];
    if (output.type() != result.type()) output = Tensor(result.type());
    copy_bytes(result.bytes(), output.writable_bytes().data());
    scripted_outputs_.push_back({name, result.type()});
  }
  if (advance == Advance::no) return;
  for (const Carried& value : carried_) {
    if (!value.is_final())
      value.check(results.at(value.output()).dtype(), results.at(value.output()).shape());
  }
  for (Carried& value : carried_)
    value.advance(results.at(value.output()), results.at(value.output()).shape(), std::nullopt);
}

void Session::run(const Tensors& inputs, Tensors& outputs, Advance advance) {
  gather(inputs);
  if (scripted_) return run_scripted(inputs, outputs, advance);
  Entry& entry = select(true);
  if (is_direct(entry)) return execute(entry, inputs, outputs);
  try {
    run_staged(entry, outputs, advance);
  } catch (const Error& error) {
    // The error may be of the spare elements, and else it would speak of the capacities.
    if (!entry.fitting || error.kind() == ErrorKind::device) throw;
    Entry& exact = select(false);
    is_direct(exact) ? execute(exact, inputs, outputs) : run_staged(exact, outputs, advance);
  }
}

Tensors Session::run(const Tensors& inputs) {
  Tensors outputs;
  run(inputs, outputs);
  return outputs;
}

Tensors Session::state() const {
  Tensors values;
  for (const Carried& value : carried_) {
    if (value.is_set()) values[value.input().name] = value.value();
  }
  return values;
}

void Session::set_state(const Tensors& values) {
  std::vector<Carried> next = carried_;
  for (const auto& [name, tensor] : values) {
    const auto value = std::ranges::find(next, name, [](const Carried& one) { return one.input().name; });
    if (value == next.end()) fail(ErrorKind::usage, "'{}' is not an input that is carried", name);
    value->set(tensor);
  }
  carried_ = std::move(next);
}

void Session::reset() {
  for (Carried& value : carried_) value.reset();
}

Work Session::work(const Tensors& inputs) const {
  if (scripted_) return scripted_->work();
  const Entry& entry = recent_.front();
  return {{{entry.model, is_direct(entry) ? inputs : entry.feed, &open_, inputs}}};
}

std::optional<double> Session::gpu_ms() const {
  return scripted_ ? scripted_->gpu_ms() : recent_.front().model->runner().gpu_ms();
}

size_t Session::compilations() const { return scripted_ ? scripted_->compilations() : compilations_; }

std::vector<std::shared_ptr<CompiledModel>> Session::compiled() const {
  if (scripted_) return scripted_->gathered(&Session::compiled);
  std::vector<std::shared_ptr<CompiledModel>> models;
  for (const Entry& entry : recent_) models.push_back(entry.model);
  return models;
}

Names Session::pinned() const { return scripted_ ? scripted_->gathered(&Session::pinned) : pinned_; }

Names Session::promoted() const {
  if (scripted_) return scripted_->gathered(&Session::promoted);
  Names values;
  for (const auto& [value, reach] : promoted_) values.push_back(value);
  return values;
}

}  // namespace vkfuse
