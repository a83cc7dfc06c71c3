#include "provider/piece.hpp"

#include "formats/onnx/import.hpp"
#include "formats/onnx/tensors.hpp"
#include "reference/reference.hpp"
#include "reports/warnings.hpp"
#include "session/binding.hpp"

namespace vkfuse::provider {
namespace {

constexpr size_t kFreeCompilations = 8;
constexpr size_t kMostShapesTimed = 4096;
constexpr size_t kMostWarnings = 8;

Tensor borrowed(const TensorType& type, const void* data) {
  return {type, nullptr, {static_cast<const std::byte*>(data), type.bytes()}};
}

Tensor borrowed(const Ort::ConstValue& value) {
  const Ort::TensorTypeAndShapeInfo type = value.GetTensorTypeAndShapeInfo();
  return borrowed({onnx::to_dtype(type.GetElementType()), type.GetShape()}, value.GetTensorRawData());
}

Graph imported(const FileBytes& model, const Options& options) {
  Graph graph = onnx::import_model(model, {}, {}).graph;
  mark_for_fp32(graph, options.list("keep-fp32"));
  return graph;
}

}  // namespace

Piece::Piece(const Setting& setting, const Ort::ConstGraph& graph, const Ort::ConstNode& fused)
    : setting_(&setting),
      encoded_(bytes_of(
          Encoder(graph).encode(graph.GetNodes(), fused.GetOutputs(), Encoder::Weights::with_values))),
      session_(*setting.target, imported(encoded_, setting.options), setting.options, Staging::whole) {
  const Names wanted = input_names(session_.graph());
  for (const Ort::ConstValueInfo& input : fused.GetInputs())
    inputs_.push_back(is_among(input.GetName(), wanted) ? input.GetName() : "");
  for (const Ort::ConstValueInfo& output : fused.GetOutputs()) {
    outputs_.push_back(output.GetName());
    output_types_.push_back(declaration_of(output).dtype);
  }
  has_settings_ = !shape_deciding_inputs(session_.graph()).empty();
  compile_ahead();
}

// As a user expects of a model with fixed shapes, so that its first run is as quick as any.
void Piece::compile_ahead() {
  Tensors zeros;
  for (const Input& input : session_.graph().inputs) {
    const auto shape = setting_->fixed_shapes.find(input.name);
    if (shape == setting_->fixed_shapes.end()) return;
    zeros.emplace(input.name, TensorType{input.dtype, shape->second});
  }
  if (!has_settings_) tolerating_refusal([&] { prepare(zeros); });
}

void Piece::prepare(const Tensors& inputs) {
  const size_t before = session_.compilations();
  Interval compiling;
  std::shared_ptr<CompiledModel> compiled = session_.prepare(inputs);
  if (session_.compilations() == before) return;
  compile_ms_ = compiling.stop().ms();
  for (const std::string& warning : warnings_of(session_.work(inputs), *setting_->target, setting_->options))
    warn_once(warning);
  log(setting_->logger, ORT_LOGGING_LEVEL_INFO,
      fmt::format("compiled {} in {:.0f} ms", count_of(compiled->plan().steps().size(), "dispatch"),
                  compile_ms_));
}

// Sizes that are pinned may never come again. A shape is then compiled once it has cost ONNX Runtime
// as much as that would, which at worst doubles its time.
bool Piece::is_worth_compiling(const Tensors& inputs) {
  if (session_.compilations() < kFreeCompilations || (session_.pinned().empty() && !has_settings_) ||
      session_.is_prepared(inputs) || setting_->options.has("require-gpu"))
    return true;
  const auto spent = understudy_ms_.find(session_.key_of(inputs));
  if (spent != understudy_ms_.end() && spent->second >= compile_ms_) {
    understudy_ms_.erase(spent);
    return true;
  }
  warn_once(
      "the shapes keep changing, so a new one runs on the CPU until it has come often enough to compile");
  return false;
}

bool Piece::tolerating_refusal(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::device || error.kind() == ErrorKind::usage ||
        setting_->options.has("require-gpu"))
      throw;
    warn_once(fmt::format("leaving a piece to the CPU: {}", error.what()));
    return false;
  }
}

void Piece::run_on_device(const Tensors& inputs, Ort::KernelContext context) {
  prepare(inputs);
  const std::vector<Port> ports = session_.output_types();
  for (size_t i = 0; i < ports.size(); ++i) {
    if (ports[i].type.dtype != output_types_[i])
      unsupported("'{}' has another type in ONNX Runtime", outputs_[i]);
  }
  Tensors outputs;
  for (size_t i = 0; i < ports.size(); ++i)
    outputs.emplace(
        outputs_[i],
        borrowed(ports[i].type, context.GetOutput(i, ports[i].type.shape).GetTensorMutableRawData()));
  session_.run(inputs, outputs);
}

void Piece::run(Ort::KernelContext context) {
  if (Gpu* gpu = setting_->target->gpu()) gpu->device().check_process();
  Tensors inputs;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!inputs_[i].empty()) inputs.emplace(inputs_[i], borrowed(context.GetInput(i)));
  }
  const std::lock_guard lock(mutex_);
  if (is_worth_compiling(inputs) && tolerating_refusal([&] { run_on_device(inputs, context); })) return;
  if (!understudy_) understudy_.emplace(encoded_);
  Interval running;
  understudy_->run(inputs_, outputs_, context);
  if (understudy_ms_.size() == kMostShapesTimed) understudy_ms_.clear();
  understudy_ms_[session_.key_of(inputs)] += running.stop().ms();
}

void Piece::warn_once(const std::string& text) {
  if (warned_.size() < kMostWarnings && warned_.insert(text).second)
    log(setting_->logger, ORT_LOGGING_LEVEL_WARNING, text);
}

}  // namespace vkfuse::provider
