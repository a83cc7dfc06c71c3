#pragma once

#include <set>

#include "file_set.hpp"
#include "run_report.hpp"
#include "session/batches.hpp"
#include "session/session.hpp"

namespace vkfuse::app {

// --batch: runs several files at once, where that gives each the results that it has alone.
class Batcher {
 public:
  Batcher(const Arguments& arguments, const Graph& graph, const FileSet& set, Console& console);

  size_t size() const { return batching_.rows; }
  // Whether the model's own batch has just this size, so that no file can run alone.
  bool is_required() const { return required_; }
  // The graph's inputs as one file must fit them.
  std::vector<Input> inputs_of_one(std::vector<Input> inputs) const;

  // The outputs of each item, for which one compilation would serve. Empty if they must run one at a time. It
  // throws if any of them fails.
  std::vector<Tensors> run(const std::vector<Tensors>& items, Session& session, TimedRuns& runs);

 private:
  // Why the rows of this batch cannot be trusted, or nothing.
  std::string objection(const std::vector<Tensors>& items, const Tensors& joined, Session& session) const;
  void give_up(const std::string& why);

  const Arguments* arguments_;
  Console* console_;
  Batching batching_;
  bool required_ = false;
  std::set<std::string> trusted_;  // by the compilation's key
};

}  // namespace vkfuse::app
