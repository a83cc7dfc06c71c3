#pragma once

#include <list>

#include "session/compiled_model.hpp"

namespace vkfuse {

// A model on a device, for one thread at a time. It binds the inputs of each run, and finds or compiles an
// Executable for them. The target must outlive it.
class Session {
 public:
  // `open` is the graph as it was read, after `apply_options`.
  Session(const Target& target, Graph open, Options options = {});

  const Graph& graph() const { return open_; }

  // Equal for inputs that one compilation serves.
  std::string key_of(const Tensors& inputs) const;
  // Whether another value of this input could need another compilation.
  bool may_vary(const std::string& input) const;

  // Whether they would run with no compilation.
  bool is_prepared(const Tensors& inputs);
  // Compiles if need be, and the least recently used gives way. An input that decides nothing may be left
  // out.
  std::shared_ptr<CompiledModel> prepare(const Tensors& inputs);

  // If halves overflow, it widens them, compiles again and repeats the run.
  // Writes into those of `outputs` that have the right type, and makes the others. With nothing to compile or
  // make and no CPU node, it allocates nothing.
  void run(const Tensors& inputs, Tensors& outputs);
  Tensors run(const Tensors& inputs);

  // The one that the last call used.
  const std::shared_ptr<CompiledModel>& latest() const { return recent_.front().model; }
  size_t compilations() const { return compilations_; }
  // The values that it has widened, and keeps wide.
  Names promoted() const;

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<CompiledModel> model;
  };

  void write_key(const Tensors& inputs, std::string& key) const;
  std::shared_ptr<CompiledModel> compile(const Tensors& inputs);

  const Target* target_;
  Graph open_;
  Options options_;
  Names deciding_;
  std::list<Entry> recent_;  // the latest first
  size_t compilations_ = 0;
  Promotions promoted_;
  std::string key_;
  // A folder may hold many files of one bad shape.
  std::string failed_key_;
  std::exception_ptr failure_;
};

}  // namespace vkfuse
