#include "tune/tune.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.hpp"
#include "base/threads.hpp"
#include "base/timing.hpp"
#include "reference/compare.hpp"
#include "reference/flips.hpp"
#include "reference/reference.hpp"
#include "tune/merge_choice.hpp"
#include "tune/search.hpp"
#include "tune/trials.hpp"

namespace vkfuse {
namespace {

constexpr double kLeastExploringShare = 0.3;
// Of the reference interpreter, on each core.
constexpr double kJudgedFlopsASecond = 8e9;
constexpr double kJudgedBytesASecond = 4e7;
constexpr double kSecondsToObserve = 0.015;  // a kernel, on any number of cores
// Of a full round:
constexpr double kLeadersRound = 0.3;  // which compiles nothing
constexpr double kLeastRound = 0.5;    // since fewer plans do not compile much sooner
constexpr size_t kLeaders = 4;
// Of the time of a kernel's first variant, what a better one may save.
constexpr double kHope = 0.5;

double judging_seconds(const Plan& plan) {
  std::map<std::string, double> by_key;
  for (const Step* step : plan.steps())
    by_key[step->key] = step->flops / kJudgedFlopsASecond + step->bytes / kJudgedBytesASecond;
  double seconds = 0;
  for (const auto& [key, own] : by_key) seconds += own;
  return seconds / static_cast<double>(core_count()) + kSecondsToObserve * static_cast<double>(by_key.size());
}

class Tuner {
 public:
  Tuner(const Target& target, const Graph& graph, const Tensors& inputs, const TuneOptions& options)
      : graph_(graph),
        capabilities_(target.capabilities()),
        inputs_(inputs),
        options_(options),
        planner_(graph),
        trials_(target, planner_, inputs, options.plan) {}

  TuneResult run() {
    if (trials_.baseline().plan().steps().empty()) return {};
    groupings_ = groupings_of(planner_, capabilities_, options_.plan);
    for (const Grouping& grouping : groupings_) enlist(grouping);
    measure(trials_.baseline());
    judging_ = judging_seconds(trials_.baseline().plan()) / options_.budget_seconds;
    explore();
    const Grouping& leading = fastest();
    std::vector<PlanOptions> plans;
    for (size_t rank = 0; rank < kLeaders; ++rank)
      plans.push_back(options_for(leading, [&](const std::string& key) { return ranked(key, rank); }));
    if (!stopped_ && rounds_left() > kLeadersRound) round(plans);
    return conclude();
  }

 private:
  using Pick = std::function<std::optional<std::string>(const std::string& key)>;

  double spent() const { return Interval(started_).stop().ms() / (1000 * options_.budget_seconds); }

  std::optional<std::string> ranked(const std::string& key, size_t rank) const {
    const auto search = searches_.find(key);
    if (search == searches_.end() || search->second.tried() == 0) return std::nullopt;
    return search->second.ranking()[std::min(rank, search->second.tried() - 1)].variant.name;
  }

  double time_of(const std::string& key) const {
    const Search& search = searches_.at(key);
    return search.tried() == 0 ? HUGE_VAL : search.ranking()[0].ms;
  }

  void enlist(const Grouping& grouping) {
    for (const Step* step : grouping.plan.steps()) searches_.try_emplace(step->key, step->candidates);
  }

  // With `hope`, a kernel counts as faster by that share over the number of its variants that were tried.
  const Grouping& fastest(double hope = 0) {
    const PlanOptions options = fastest_mixture(groupings_, [&](const Step& step) {
      const Search& search = searches_.at(step.key);
      const auto tried = static_cast<double>(std::max<size_t>(search.tried(), 1));
      return time_of(step.key) / (1 + (search.exhausted() ? 0 : hope / tried));
    });
    if (!mixtures_.contains(options.choices))
      enlist(mixtures_[options.choices] = {options, planner_.plan(capabilities_, options)});
    return mixtures_.at(options.choices);
  }

  static PlanOptions options_for(const Grouping& grouping, const Pick& pick) {
    PlanOptions plan = grouping.options;
    std::set<std::string> seen;
    for (const Step* step : grouping.plan.steps()) {
      if (!seen.insert(step->key).second) continue;
      if (const auto variant = pick(step->key)) plan.choices[step->key] = *variant;
    }
    return plan;
  }

  // By the mean over a kernel's uses, since the first also pays for fetching its code.
  void measure(LoadedPlan& runner) {
    const std::vector<double> step_ms = trials_.time_steps(runner);
    const std::vector<const Step*> steps = runner.plan().steps();
    std::map<std::string, std::vector<size_t>> uses;
    for (size_t i = 0; i < steps.size(); ++i) uses[steps[i]->key].push_back(i);
    for (const auto& [key, indices] : uses) {
      double mean = 0;
      for (const size_t i : indices) mean += step_ms[i] / static_cast<double>(indices.size());
      const Step& step = *steps[indices[0]];
      searches_.try_emplace(key, step.candidates).first->second.record(step.variant, mean);
    }
  }

  void round(const std::vector<PlanOptions>& plans) {
    const double before = spent();
    trials_.for_each(plans, [&](LoadedPlan& runner) { measure(runner); });
    if (plans.size() == trials_.at_once() || round_share_ == 0) round_share_ = spent() - before;
    stopped_ = options_.progress && !options_.progress(std::min(spent(), 1.0));
  }

  // Compiling is what a round costs, so a kernel's share of the trials follows its share of the time. One
  // with no time yet has a turn, but takes none from the others.
  std::set<std::string> deserving(const Grouping& grouping) {
    std::map<std::string, double> totals;
    for (const Step* step : grouping.plan.steps()) {
      if (!searches_.at(step->key).exhausted()) totals[step->key] += std::max(time_of(step->key), 1e-6);
    }
    double largest = 0;
    for (const auto& [key, total] : totals) largest = std::isinf(total) ? largest : std::max(largest, total);
    std::set<std::string> keys;
    for (const auto& [key, total] : totals) {
      double& credit = credits_[key];
      credit += total >= largest ? 1 : std::min(1.0, 1.5 * std::sqrt(total / largest));
      if (credit < 1) continue;
      credit -= 1;
      keys.insert(key);
    }
    return keys;
  }

  // Before the winners must be checked.
  double rounds_left() const { return (1 - judging_ - spent()) / round_share_; }

  // The last round is only as large as the time allows.
  size_t next_round_size() const {
    if (stopped_) return 0;
    const double rounds =
        round_share_ == 0 || spent() < kLeastExploringShare ? 1 : rounds_left() - kLeadersRound;
    return rounds < kLeastRound
               ? 0
               : static_cast<size_t>(std::min(rounds, 1.0) * static_cast<double>(trials_.at_once()));
  }

  // Each takes its turn, until there are `size` plans or none has a variant left.
  std::vector<PlanOptions> next_plans(const std::vector<const Grouping*>& groupings, size_t size) {
    std::vector<PlanOptions> plans;
    for (size_t idle = 0; idle < groupings.size() && plans.size() < size;) {
      const Grouping& grouping = *groupings[turn_++ % groupings.size()];
      const std::set<std::string> keys = deserving(grouping);
      idle = keys.empty() ? idle + 1 : 0;
      if (keys.empty()) continue;
      plans.push_back(options_for(grouping, [&](const std::string& key) {
        return keys.contains(key) ? searches_.at(key).take_next() : ranked(key, 0);
      }));
    }
    return plans;
  }

  // Once each grouping has had a turn, the rest go to the fastest mixture and to one that may yet be faster.
  void explore() {
    std::vector<const Grouping*> all;
    all.reserve(groupings_.size());
    for (const Grouping& grouping : groupings_) all.push_back(&grouping);
    while (const size_t size = next_round_size()) {
      std::vector<PlanOptions> plans;
      if (turn_ >= all.size()) plans = next_plans({&fastest(), &fastest(kHope)}, size);
      if (plans.empty()) plans = next_plans(all, size);
      if (plans.empty()) return;
      round(plans);
    }
  }

  // Judges each kernel that has not been judged yet, by the reference on its own inputs.
  bool rejects_any(LoadedPlan& runner, TuneResult& result) {
    const size_t rejected = result.rejected.size();
    const auto is_new = [&](const Step& step) {
      return searches_.contains(step.key) && judged_.insert(step.key + step.variant.name).second;
    };
    const auto judge = [&](const Step& step, const Tensors& inputs, const Tensors& outputs) {
      Names wanted;
      for (const Placed& output : step.outputs) wanted.push_back(output.name);
      Tensors results = interpret(graph_, step.nodes, inputs, wanted);
      std::erase_if(results,
                    [&](const auto& want) { return count_flips(outputs.at(want.first), want.second) > 0; });
      if (compare(outputs, results).error <= options_.tolerance) return;
      searches_.at(step.key).reject(step.variant.name);
      result.rejected.push_back(fmt::format("{} of {}", step.variant.name, step.key));
    };
    runner.observe(inputs_, judge, is_new);
    return result.rejected.size() > rejected;
  }

  TuneResult conclude() {
    TuneResult result;
    // Where the heuristic's own unmerged variant is off, the cause is the precision, which no variant mends.
    for (const Step* step : groupings_.back().plan.steps())
      judged_.insert(step->key + step->candidates[0].name);
    const auto settle = [&](LoadedPlan& tuned) {
      std::tie(result.before_ms, result.after_ms) = trials_.race(tuned);
      result.improved = result.after_ms <= result.before_ms;
      if (!result.improved || !rejects_any(tuned, result))
        keep((result.improved ? tuned : trials_.baseline()).plan(), result);
    };
    while (result.choices.empty()) {
      trials_.for_each({options_for(fastest(), [&](const std::string& key) { return ranked(key, 0); })},
                       settle);
    }
    return result;
  }

  void keep(const Plan& plan, TuneResult& result) const {
    result.choices = choices_of(plan);
    std::map<std::string, size_t> uses;
    for (const Step* step : plan.steps()) ++uses[step->key];
    for (const auto& [key, search] : searches_) result.kernels.push_back({key, uses[key], search.ranking()});
  }

  const Graph& graph_;
  Capabilities capabilities_;
  const Tensors& inputs_;
  const TuneOptions& options_;
  Interval started_;
  Planner planner_;
  Trials trials_;
  bool stopped_ = false;
  // As shares of the budget:
  double round_share_ = 0;  // the last full one
  double judging_ = 0;      // a guess
  std::vector<Grouping> groupings_;
  std::map<Choices, Grouping> mixtures_;
  size_t turn_ = 0;
  std::map<std::string, Search> searches_;
  std::map<std::string, double> credits_;
  std::set<std::string> judged_;
};

}  // namespace

TuneResult tune(const Target& target, const Graph& graph, const Tensors& inputs, const TuneOptions& options) {
  return Tuner(target, graph, inputs, options).run();
}

}  // namespace vkfuse
