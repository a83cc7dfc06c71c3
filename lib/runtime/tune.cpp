#include "runtime/tune.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.hpp"
#include "reference/reference.hpp"
#include "runtime/compare.hpp"
#include "runtime/merge_choice.hpp"
#include "runtime/search.hpp"
#include "runtime/timing.hpp"

namespace vkfuse {
namespace {

// The last part of the budget goes to measuring the leaders again, and to checking the winners.
constexpr double kExploringShare = 0.85;
constexpr size_t kLeaders = 3;

class Tuner {
 public:
  Tuner(Gpu& gpu, const Graph& graph, const Capabilities& capabilities, const Tensors& inputs,
        const TuneOptions& options)
      : gpu_(gpu), graph_(graph), capabilities_(capabilities), inputs_(inputs), options_(options) {}

  TuneResult run() {
    Session before(&gpu_, graph_, make_plan(graph_, capabilities_, options_.plan));
    if (before.plan().steps().empty()) return {};
    const double once_ms = before.profile(inputs_, 2).gpu_ms;
    runs_ = static_cast<size_t>(std::clamp(8 / once_ms, 3.0, 15.0));
    measure(before);

    groupings_ = groupings_of(graph_, capabilities_, options_.plan);
    for (const Grouping& grouping : groupings_) {
      for (const Step* step : grouping.plan.steps()) searches_.try_emplace(step->key, step->candidates);
    }
    explore();
    const Grouping best = fastest_grouping(
        groupings_, [&](const Step& step) { return time_of(step.key); }, graph_, capabilities_);
    for (size_t rank = kLeaders; rank-- > 0 && !stopped_;)
      round(best, [&](const std::string& key) { return ranked(key, rank); });
    return conclude(before, best);
  }

 private:
  using Pick = std::function<std::optional<std::string>(const std::string& key)>;

  double spent() const { return Interval(started_).stop().ms() / (1000 * options_.budget_seconds); }

  std::optional<std::string> ranked(const std::string& key, size_t rank) const {
    const auto search = searches_.find(key);
    if (search == searches_.end() || search->second.tried() == 0) return std::nullopt;
    return search->second.ranking()[std::min(rank, search->second.tried() - 1)].second;
  }

  double time_of(const std::string& key) const {
    const Search& search = searches_.at(key);
    return search.tried() == 0 ? HUGE_VAL : search.ranking()[0].first;
  }

  PlanOptions options_for(const Grouping& grouping, const Pick& pick) const {
    PlanOptions plan = grouping.options;
    std::set<std::string> seen;
    for (const Step* step : grouping.plan.steps()) {
      if (!seen.insert(step->key).second) continue;
      if (const auto variant = pick(step->key)) plan.choices[step->key] = *variant;
    }
    return plan;
  }

  void measure(Session& session) {
    const Profile profile = session.profile(inputs_, runs_);
    const std::vector<const Step*> steps = session.plan().steps();
    // Otherwise the timestamps would count as a gain of every merge.
    if (!overhead_ms_)
      overhead_ms_ = std::max(0.0, profile.overhead_ms()) / static_cast<double>(steps.size());
    std::map<std::string, std::vector<double>> times;
    for (size_t i = 0; i < steps.size(); ++i)
      times[steps[i]->key].push_back(profile.step_ms[i] - *overhead_ms_);
    for (const Step* step : steps) {
      auto uses = times.extract(step->key);
      if (uses)
        searches_.try_emplace(step->key, step->candidates)
            .first->second.record(step->variant, median(uses.mapped()));
    }
  }

  void round(const Grouping& grouping, const Pick& pick) {
    Session session(&gpu_, graph_, make_plan(graph_, capabilities_, options_for(grouping, pick)));
    measure(session);
    stopped_ = options_.progress && !options_.progress(std::min(spent(), 1.0));
  }

  // Compiling is what a round costs, so a kernel's share of the trials follows its share of the time.
  std::set<std::string> deserving(const Grouping& grouping) {
    std::map<std::string, double> totals;
    for (const Step* step : grouping.plan.steps()) {
      if (!searches_.at(step->key).exhausted()) totals[step->key] += std::max(time_of(step->key), 1e-6);
    }
    double largest = 0;
    for (const auto& [key, total] : totals) largest = std::max(largest, total);
    std::set<std::string> keys;
    for (const auto& [key, total] : totals) {
      double& credit = credits_[key];
      credit += total == largest ? 1 : std::min(1.0, 1.5 * std::sqrt(total / largest));
      if (credit < 1) continue;
      credit -= 1;
      keys.insert(key);
    }
    return keys;
  }

  void explore() {
    for (size_t turn = 0, idle = 0; idle < groupings_.size() && !stopped_ && spent() < kExploringShare;
         ++turn) {
      const Grouping& grouping = groupings_[turn % groupings_.size()];
      const std::set<std::string> keys = deserving(grouping);
      idle = keys.empty() ? idle + 1 : 0;
      if (keys.empty()) continue;
      round(grouping, [&](const std::string& key) {
        return keys.contains(key) ? searches_.at(key).take_next() : ranked(key, 0);
      });
    }
  }

  // Judges each kernel that has not been judged yet, by the reference on its own inputs.
  bool rejects_any(Session& session, TuneResult& result) {
    const size_t rejected = result.rejected.size();
    session.observe(inputs_, [&](const Step& step, const Tensors& inputs, const Tensors& outputs) {
      if (!searches_.contains(step.key) || !judged_.insert(step.key + step.variant).second) return;
      Names wanted;
      for (const Placed& output : step.outputs) wanted.push_back(output.name);
      if (compare(outputs, interpret(graph_, step.nodes, inputs, wanted)).error <= options_.tolerance) return;
      searches_.at(step.key).reject(step.variant);
      result.rejected.push_back(fmt::format("{} of {}", step.variant, step.key));
    });
    return result.rejected.size() > rejected;
  }

  void compare_speed(Session& before, Session& after, TuneResult& result) const {
    std::vector<double> old_ms;
    std::vector<double> new_ms;
    for (size_t i = 0; i < 3 * runs_; ++i) {
      for (const auto& [session, samples] : {std::pair{&before, &old_ms}, std::pair{&after, &new_ms}}) {
        // The first run brings this session's own weights back into the cache.
        session->run(inputs_);
        session->run(inputs_);
        samples->push_back(session->gpu_ms().value_or(0));
      }
    }
    result.before_ms = median(old_ms);
    result.after_ms = median(new_ms);
    result.improved = result.after_ms <= result.before_ms;
  }

  TuneResult conclude(Session& before, const Grouping& grouping) {
    TuneResult result;
    // Where the heuristic's own variant is off, the cause is the precision, which no variant mends.
    for (const Step* step : grouping.plan.steps()) judged_.insert(step->key + step->candidates[0]);
    std::optional<Session> after;
    do {
      after.emplace(&gpu_, graph_,
                    make_plan(graph_, capabilities_,
                              options_for(grouping, [&](const std::string& key) { return ranked(key, 0); })));
    } while (rejects_any(*after, result));
    compare_speed(before, *after, result);

    const Plan& kept = (result.improved ? *after : before).plan();
    result.choices = choices_of(kept);
    for (const auto& [key, search] : searches_) {
      const std::vector<const Step*> steps = kept.steps();
      const auto uses = std::count_if(steps.begin(), steps.end(),
                                      [&name = key](const Step* step) { return step->key == name; });
      result.kernels.push_back({key, static_cast<size_t>(uses), search.ranking()});
    }
    return result;
  }

  Gpu& gpu_;
  const Graph& graph_;
  const Capabilities& capabilities_;
  const Tensors& inputs_;
  const TuneOptions& options_;
  Interval started_;
  size_t runs_ = 1;
  bool stopped_ = false;
  std::optional<double> overhead_ms_;  // of one step's timestamp
  std::vector<Grouping> groupings_;
  std::map<std::string, Search> searches_;
  std::map<std::string, double> credits_;
  std::set<std::string> judged_;
};

}  // namespace

TuneResult tune(Gpu& gpu, const Graph& graph, const Capabilities& capabilities, const Tensors& inputs,
                const TuneOptions& options) {
  return Tuner(gpu, graph, capabilities, inputs, options).run();
}

}  // namespace vkfuse
