#include "batcher.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "session/binding.hpp"
#include "verify/verifier.hpp"

namespace vkfuse::app {

Batcher::Batcher(const Arguments& arguments, const Graph& graph, const FileSet& set, Console& console)
    : arguments_(&arguments), console_(&console), batching_{.rows = static_cast<int64_t>(arguments.batch)} {
  if (size() == 1) return;
  std::vector<Dim> firsts;
  for (const NamedFile& file : set.inputs()) {
    const Input& input = find_input(graph, file.name);
    if (input.dims.empty() || (!is_open(input.dims[0]) && input.dims[0] != Dim(batching_.rows))) {
      give_up(fmt::format("input '{}' is {}, whose first dimension is neither open nor {}", input.name,
                          declared_type(input), size()));
      return;
    }
    firsts.push_back(input.dims[0]);
  }
  required_ = std::ranges::any_of(firsts, [](const Dim& dim) { return !is_open(dim); });
  if (!required_) batching_.rows = std::min(batching_.rows, std::ssize(set.items()));
  // Another input that has the batch's dimension repeats its one value.
  for (const Input& input : graph.inputs) {
    const bool has_files = std::ranges::count(set.inputs(), input.name, &NamedFile::name) > 0;
    if (has_files ||
        (!input.dims.empty() && is_open(input.dims[0]) && std::ranges::count(firsts, input.dims[0]) > 0))
      batching_.inputs.push_back(input.name);
  }
}

std::vector<Input> Batcher::inputs_of_one(std::vector<Input> inputs) const {
  for (Input& input : inputs) {
    if (required_ && is_among(input.name, batching_.inputs)) input.dims[0] = int64_t{1};
  }
  return inputs;
}

void Batcher::give_up(const std::string& why) {
  if (required_)
    fail(ErrorKind::usage, "--batch {} cannot fill this model's batch with files: {}", size(), why);
  console_->warn(fmt::format("--batch {} does not suit this model, so files run one at a time: {}",
                             arguments_->batch, why));
  batching_.rows = 1;
}

std::string Batcher::objection(const std::vector<Tensors>& items, const Tensors& joined,
                               Session& session) const {
  if (!batching_.keeps_rows_apart(session, joined)) return "one file's results depend on the others";
  if (required_) return {};
  const Tensors outputs = session.run(joined);
  const std::shared_ptr<CompiledModel> single = session.prepare(items.back());
  const bool halves = single && !rounded_to_halves(single->graph()).empty();
  const double tolerance =
      (halves ? kHalfTolerances : default_tolerances(precision_of(arguments_->options))).model;
  const Difference difference =
      compare(batching_.part(outputs, batching_.rows - 1), session.run(items.back()));
  return difference.error <= tolerance ? "" : "in a batch, " + to_string(difference);
}

std::vector<Tensors> Batcher::run(const std::vector<Tensors>& items, Session& session, TimedRuns& runs) {
  const auto has_value = [&](const std::string& name) { return items[0].contains(name); };
  if (size() == 1 || items.empty() || !std::ranges::all_of(batching_.inputs, has_value)) return {};
  const std::string key = session.key_of(items[0]);
  if (items.size() == 1 && !required_) return {};
  const Tensors joined = batching_.join(items);
  if (!trusted_.contains(key)) {
    std::string why;
    try {
      why = objection(items, joined, session);
    } catch (const Error& error) {
      if (required_) throw;
      // A fault that shows alone too is that of a file, and says nothing of batches.
      for (const Tensors& item : items) session.run(item);
      why = error.what();
    }
    if (!why.empty()) {
      give_up(why);
      return {};
    }
    trusted_.insert(key);
  }
  const Tensors& outputs = runs.run(session, joined);
  std::vector<Tensors> parts;
  for (int64_t row = 0; row < std::ssize(items); ++row) parts.push_back(batching_.part(outputs, row));
  return parts;
}

}  // namespace vkfuse::app
