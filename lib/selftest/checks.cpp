#include "selftest/checks.hpp"

#include "base/text.hpp"
#include "base/threads.hpp"
#include "plan/describe.hpp"
#include "reference/compare.hpp"
#include "reference/reference.hpp"
#include "selftest/specimens.hpp"
#include "session/binding.hpp"
#include "session/loaded_plan.hpp"
#include "tune/merge_choice.hpp"

namespace vkfuse {
namespace {

// The likeliest variant of a family, the one with the most registers, and the one with the most threads.
Names picks_of(const Step& step, const std::string& family, bool only_one) {
  std::vector<Candidate> own;
  std::ranges::copy_if(step.candidates, std::back_inserter(own),
                       [&](const Candidate& one) { return one.family == family; });
  Names picks{own[0].name};
  for (const auto size : {&Demand::registers, &Demand::threads}) {
    const std::string& name =
        std::ranges::max_element(own, {}, [&](const Candidate& one) { return one.demand.*size; })->name;
    if (!only_one && !is_among(name, picks)) picks.push_back(name);
  }
  return picks;
}

// One graph in one precision, with or without merges.
class Examination {
 public:
  Examination(const Target& target, const Planner& planner, const PlanOptions& options, FamilyChecks& checks,
              std::set<std::string>& done)
      : target_(target),
        planner_(planner),
        capabilities_(target.capabilities()),
        options_(options),
        inputs_(random_inputs(planner.graph())),
        checks_(checks),
        done_(done) {
    capabilities_.faulty.clear();
  }

  void run() {
    const Plan first = planner_.plan(capabilities_, options_);
    options_.choices = choices_of(first);
    std::map<std::string, Names> waiting;
    for (const Step* step : first.steps()) {
      for (const Candidate& variant : step->candidates) {
        // Emulated matrices take seconds to compile, so there one kernel stands for its family.
        const std::string subject =
            capabilities_.software ? std::string(name_of(options_.precision)) : step->key;
        if (done_.insert(subject + variant.family).second)
          std::ranges::copy(picks_of(*step, variant.family, capabilities_.software),
                            std::back_inserter(waiting[step->key]));
      }
    }
    std::vector<Plan> plans;
    for (; !waiting.empty(); std::erase_if(waiting, [](const auto& entry) { return entry.second.empty(); })) {
      for (auto& [key, names] : waiting) {
        options_.choices[key] = names.back();
        names.pop_back();
      }
      plans.push_back(planner_.plan(capabilities_, options_));
    }
    build(plans);
    for (Plan& plan : plans) {
      if (!target_.has_failed()) judge(std::move(plan));
    }
  }

 private:
  void blame(const Step& step, const std::string& failure) {
    std::string& first = checks_[step.variant.family].failure;
    if (first.empty())
      first = fmt::format("{} of {} in {}: {}", step.variant.name, title_of(step.key),
                          name_of(options_.precision), failure);
  }

  // Each by itself, to know which one the driver cannot compile.
  void build(const std::vector<Plan>& plans) {
    std::map<std::string_view, std::pair<const Shader*, const Step*>> distinct;
    for (const Plan& plan : plans) {
      for (const Step* step : plan.steps())
        distinct[plan.shaders[step->shader].source] = {&plan.shaders[step->shader], step};
    }
    const std::vector all(distinct.begin(), distinct.end());
    std::mutex mutex;
    parallel_for(all.size(), [&](size_t i) {
      try {
        target_.gpu()->pipelines(target_.compile({*all[i].second.first}));
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::device) throw;
        const std::scoped_lock lock(mutex);
        blame(*all[i].second.second, error.what());
        unbuilt_.emplace(all[i].first);
      }
    });
  }

  void judge(Plan plan) {
    if (std::ranges::any_of(plan.shaders,
                            [&](const Shader& shader) { return unbuilt_.contains(shader.source); }))
      return;
    const double tolerance = options_.precision == Precision::fp32 ? 2e-5 : 5e-3;
    LoadedPlan runner(target_, planner_.graph(), std::move(plan), {.poison = true});
    const Step* current = nullptr;
    const auto note = [&](const Step& step) { return (current = &step) != nullptr; };
    const auto compare_step = [&](const Step& step, const Tensors& before, const Tensors& after) {
      Names wanted;
      for (const Placed& output : step.outputs) wanted.push_back(output.name);
      // What follows a fault may be given anything.
      if (!std::ranges::all_of(before, [&](const auto& input) { return !spoiled_.contains(input.first); }))
        return spoiled_.insert(wanted.begin(), wanted.end());
      const Difference difference = compare(after, interpret(planner_.graph(), step.nodes, before, wanted));
      if (done_.insert(step.key + ' ' + step.variant.name).second) ++checks_[step.variant.family].variants;
      if (difference.error <= tolerance) return;
      blame(step, to_string(difference));
      spoiled_.insert(wanted.begin(), wanted.end());
    };
    try {
      spoiled_.clear();
      runner.observe(inputs_, compare_step, note);
    } catch (const Error& error) {
      if (!current || error.kind() != ErrorKind::device) throw;
      blame(*current, error.what());
    }
  }

  const Target& target_;
  const Planner& planner_;
  Capabilities capabilities_;
  PlanOptions options_;
  Tensors inputs_;
  FamilyChecks& checks_;
  std::set<std::string>& done_;
  std::set<std::string> unbuilt_;
  std::set<std::string> spoiled_;
};

}  // namespace

FamilyChecks check_families(const Target& target, const std::function<void(double)>& progress) {
  FamilyChecks checks;
  std::set<std::string> done;
  const std::span<const Specimen> specimens = checked_specimens();
  for (size_t i = 0; i < specimens.size(); ++i) {
    progress(static_cast<double>(i) / static_cast<double>(specimens.size()));
    const Graph graph = specimens[i].optimized();
    const Planner planner(graph);
    for (const Precision precision : {Precision::fp32, Precision::fp16}) {
      for (const Merging merging : {Merging::never, Merging::always})
        Examination(target, planner, {.precision = precision, .merging = merging, .least_halves = 0}, checks,
                    done)
            .run();
    }
  }
  return checks;
}

}  // namespace vkfuse
