#pragma once

#include <list>

#include "runtime/compiled_model.hpp"

namespace vkfuse {

// A model whose dimensions may be open, compiled for the inputs that it has met most recently. The target
// must outlive it.
class Compilations {
 public:
  Compilations(Graph open, const Target& target, CompileOptions options);

  // Equal for inputs that one compilation serves: it holds their types, and the values that decide a shape.
  std::string key_of(const Tensors& inputs) const;
  // Whether another value of this input could need another compilation.
  bool may_vary(const std::string& input) const;

  // Compiles if need be. Inputs that fail to compile are remembered too.
  std::shared_ptr<CompiledModel> find(const Tensors& inputs);
  size_t count() const { return count_; }

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<CompiledModel> model;
    std::exception_ptr failure;
  };

  Graph open_;
  const Target* target_;
  CompileOptions options_;
  Names deciding_;
  std::list<Entry> recent_;  // the latest first
  size_t count_ = 0;
};

}  // namespace vkfuse
