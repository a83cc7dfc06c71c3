#pragma once

#include <mutex>
#include <set>

#include "provider/encoding.hpp"
#include "provider/understudy.hpp"
#include "session/session.hpp"

namespace vkfuse::provider {

// What the pieces of one ONNX Runtime session share.
struct Setting {
  Options options;
  std::shared_ptr<const Target> target;
  const OrtLogger* logger = nullptr;
  std::map<std::string, Shape> fixed_shapes;  // of the model's inputs
};

// One fused node, for any thread. The setting must outlive it.
class Piece {
 public:
  Piece(const Setting& setting, const Ort::ConstGraph& graph, const Ort::ConstNode& fused);

  void run(Ort::KernelContext context);

 private:
  void compile_ahead();
  // Returns false if vkfuse refuses the work, and ONNX Runtime may do it.
  bool tolerating_refusal(const std::function<void()>& work);
  void prepare(const Tensors& inputs);
  bool is_worth_compiling(const Tensors& inputs);
  void run_on_device(const Tensors& inputs, Ort::KernelContext context);
  void warn_once(const std::string& text);

  const Setting* setting_;
  FileBytes encoded_;
  Session session_;
  Names inputs_;  // of the fused node; empty for a constant
  Names outputs_;
  std::vector<DType> output_types_;
  bool has_settings_ = false;  // inputs whose values decide a shape

  std::mutex mutex_;
  std::optional<Understudy> understudy_;
  std::map<std::string, double> understudy_ms_;  // by shapes
  double compile_ms_ = 0;                        // of the last
  std::set<std::string> warned_;
};

}  // namespace vkfuse::provider
