#pragma once

#include <list>

#include "session/compiled_model.hpp"
#include "session/fitting.hpp"
#include "session/handover.hpp"
#include "session/state.hpp"
#include "session/work.hpp"

namespace vkfuse {

// Whether a run moves the carried values on, or may be repeated.
enum class Advance { yes, no };

// `whole` compiles a graph as one, and again for each value that decides a shape, however it comes about.
enum class Staging { as_needed, whole };

class Scripted;

// A model on a device, for one thread at a time. It binds the inputs of each run, and finds or compiles an
// Executable for them. The target must outlive it.
class Session {
 public:
  // `open` is the graph as it was read, after `apply_options`.
  Session(const Target& target, Graph open, Options options = {}, Staging staging = Staging::as_needed);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  const Graph& graph() const { return open_; }
  // The graph's, less those that are carried.
  const Names& output_names() const { return output_names_; }
  // Whether the data decides its course or its sizes, so that it is compiled in stages, as it runs.
  bool is_scripted() const { return scripted_ != nullptr; }
  // Equal for inputs of the same shapes and settings.
  std::string key_of(const Tensors& inputs) const;
  // Whether another value of this input could need another compilation.
  bool may_vary(const std::string& input) const;

  // Whether they would run with no compilation.
  bool is_prepared(const Tensors& inputs);
  // Compiles if need be, and the least recently used gives way. An input that decides nothing may be left
  // out. Null if it is scripted.
  std::shared_ptr<CompiledModel> prepare(const Tensors& inputs);
  // Does so before any run, if the shapes are fixed or have ranges. Returns whether it did.
  bool prepare_ahead();
  // If halves overflow, it widens them, compiles again and repeats the run. A value for a carried input
  // replaces the state. It writes into those of `outputs` that have the right type, and makes the others.
  // With nothing to compile, pad, carry or make, and no CPU node, it allocates nothing.
  void run(const Tensors& inputs, Tensors& outputs, Advance advance = Advance::yes);
  Tensors run(const Tensors& inputs);

  // Of the last call:
  const std::vector<Port>& output_types() const {
    return scripted_ ? scripted_outputs_ : recent_.front().outputs;
  }
  // These were its inputs.
  Work work(const Tensors& inputs) const;
  std::optional<double> gpu_ms() const;

  // By input. There is none before the first run.
  Tensors state() const;
  // Takes the values of the carried inputs.
  void set_state(const Tensors& values);
  void reset();

  size_t compilations() const;
  // Those that it still holds, of all its stages.
  std::vector<std::shared_ptr<CompiledModel>> compiled() const;
  // The values that it has widened, and keeps wide.
  Names promoted() const;
  // The sizes whose every change compiles again, each with the node that needs it fixed.
  Names pinned() const;

 private:
  struct Entry {
    std::string settings;
    std::string shapes;  // that it was last used for
    std::shared_ptr<CompiledModel> model;
    std::unique_ptr<Fitting> fitting;  // null if it is for those shapes alone
    bool is_ahead = false;  // for a stated range, so it serves whatever it can, and never gives way
    std::unique_ptr<Handover> handover;
    std::vector<Port> outputs;
    Tensors feed;
    Tensors results;
    std::set<std::string> lent;  // those of `results` that were the caller's own
  };

  void gather(const Tensors& inputs);
  Tensors stand_ins() const;
  Entry* find();
  Entry& select(bool may_pad);
  void compile(bool may_pad);
  bool compile_padded(sizes::Assumptions assumed, bool is_ahead);
  void add(Entry entry, Graph graph, const Tensors& inputs);
  void list_outputs(Entry& entry) const;
  bool is_direct(const Entry& entry) const { return !entry.fitting && carried_.empty(); }
  void execute(Entry& entry, const Tensors& inputs, Tensors& outputs);
  void run_scripted(const Tensors& inputs, Tensors& outputs, Advance advance);
  void run_staged(Entry& entry, Tensors& outputs, Advance advance);

  const Target* target_;
  Graph open_;
  Options options_;
  std::vector<Carried> carried_;
  Names output_names_;
  SizeHistory history_;
  std::unique_ptr<Scripted> scripted_;
  std::vector<Port> scripted_outputs_;
  std::list<Entry> recent_;  // the latest first
  size_t compilations_ = 0;
  Promotions promoted_;
  Names pinned_;
  bool is_compiled_ahead_ = false;
  bool is_selected_ = false;  // the first entry is still set for its shapes

  // Of the current call:
  Givens givens_;
  std::string settings_;  // which inputs have values, and those of them that decide a shape
  std::string shapes_;
  std::string recorded_;  // the last shapes in the history

  // The runner that has the state, and what it lacks.
  const Runner* synchronized_ = nullptr;
  Changes changes_;

  // A folder may hold many files of one bad shape.
  std::string failed_key_;
  std::exception_ptr failure_;
};

}  // namespace vkfuse
