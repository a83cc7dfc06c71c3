#include "run_many.hpp"

#include <deque>
#include <thread>

#include "batcher.hpp"
#include "delivery.hpp"
#include "formats/npz.hpp"

namespace vkfuse::app {
namespace {

// Each may hold a whole decoded picture.
constexpr size_t kMostReaders = 8;

struct ReadItem {
  const FileSet::Item* item;
  Loaded loaded;
  std::optional<Error> error;
};

class ManyRuns {
 public:
  ManyRuns(const Arguments& arguments, const Target& target, ModelFile opened,
           const std::vector<NamedFile>& shared, const FileSet& set, Console& console)
      : arguments_(arguments),
        target_(target),
        set_(set),
        console_(console),
        batcher_(arguments, opened.graph, set, console),
        declared_{.inputs = batcher_.inputs_of_one(opened.graph.inputs), .metadata = opened.graph.metadata},
        reader_(arguments, declared_),
        shared_(reader_.read(shared)),
        session_(target, std::move(opened.graph), arguments.options),
        delivery_(arguments, session_.output_names(), sources_of(opened, shared), set, console),
        runs_(arguments) {
    reader_.require_picture(shared_.picture || set.has_pictures());
    log_loading(shared_, console);
    if (std::ranges::none_of(set.items()[0].paths, is_npz_file)) {
      Tensors named = shared_.values;
      for (const NamedFile& input : set.inputs()) named[input.name];
      naming_model(arguments.model, [&] { require_values(declared_, named); });
    }
  }

  // Files are read on other threads while those before them run.
  int run(Interval loading) {
    loading.stop();
    const size_t readers = std::min(core_count(), kMostReaders);
    std::deque<std::future<ReadItem>> ahead;
    for (auto next = set_.items().begin(); next != set_.items().end() || !ahead.empty(); ahead.pop_front()) {
      for (; next != set_.items().end() && ahead.size() <= readers; ++next)
        ahead.push_back(in_background([this, next] { return read(*next); }));
      add(ahead.front().get());
    }
    run_waiting();
    delivery_.finish();
    const Json::Fields report = finish_report(arguments_, target_, runs_, {loading, &session_}, console_);
    if (arguments_.json) delivery_.print_report(report);
    return delivery_.exit_status();
  }

 private:
  bool is_carrying() const { return std::ranges::any_of(declared_.inputs, &Input::is_carried); }

  SourceFiles sources_of(const ModelFile& opened, const std::vector<NamedFile>& shared) const {
    SourceFiles sources(opened.files);
    for (const NamedFile& file : shared) sources.add(file.path);
    return sources;
  }

  ReadItem read(const FileSet::Item& item) const {
    try {
      Loaded loaded = reader_.read(set_.files_of(item), {shared_.values});
      if (!loaded.picture) loaded.picture = shared_.picture;
      within(item.path(), [&] {
        reader_.require_picture(loaded.picture.has_value());
        require_values(declared_, loaded.values);
      });
      return {&item, std::move(loaded)};
    } catch (const Error& error) {
      return {&item, {}, error};
    } catch (...) {
      return {&item, {}, current_exception_as_error().within(item.path())};
    }
  }

  // Items wait until they fill a batch, or until one comes that cannot join it.
  void add(ReadItem item) {
    // One file for a carried input is where it starts, and the runs after a bad one would mean nothing.
    if (is_carrying() && item.error) throw Error(*item.error);
    std::erase_if(item.loaded.values, [&](const auto& value) {
      return runs_.has_run() && shared_.values.contains(value.first) &&
             find_input(declared_, value.first).is_carried;
    });
    if (!item.error) {
      // What is done to one file is done to most, so only --verbose repeats it.
      if (std::exchange(has_logged_, true) && arguments_.verbosity != Verbosity::verbose)
        item.loaded.notes.clear();
      log_loading(item.loaded, console_);
      if (!values_.empty() && session_.key_of(values_[0]) != session_.key_of(item.loaded.values))
        run_waiting();
      values_.push_back(item.loaded.values);
    }
    waiting_.push_back(std::move(item));
    if (values_.empty() || values_.size() >= batcher_.size()) run_waiting();
  }

  void run_waiting() {
    Interval batch_time;
    std::vector<Tensors> rows;
    try {
      rows = batcher_.run(values_, session_, runs_);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::device) throw;
    }
    batch_time.stop();
    auto row = rows.begin();
    for (const ReadItem& item : waiting_) {
      Outcome outcome{.input = item.item->path(), .error = item.error, .picture = item.loaded.picture};
      if (!item.error) {
        Interval own_time;
        const std::optional<Tensors> outputs = rows.empty() ? run_alone(item.loaded.values, outcome) : *row++;
        outcome.wall_ms =
            rows.empty() ? own_time.stop().ms() : batch_time.ms() / static_cast<double>(rows.size());
        if (outputs) outcome.answers = answers().read(*outputs, outcome.input + ": ", console_);
      }
      delivery_.deliver(*item.item, std::move(outcome), answers_ ? &*answers_ : nullptr);
    }
    waiting_.clear();
    values_.clear();
  }

  // A failure goes into the outcome, unless every file would have it.
  std::optional<Tensors> run_alone(const Tensors& inputs, Outcome& outcome) {
    target_.gpu();  // which throws if the device did not open
    std::shared_ptr<CompiledModel> model;
    try {
      if (batcher_.is_required()) return batcher_.run({inputs}, session_, runs_).at(0);
      model = session_.prepare(inputs);
      return runs_.run(session_, inputs);
    } catch (...) {
      const Error error = current_exception_as_error();
      const auto varies = [&](const auto& input) {
        return session_.may_vary(input.first) && !shared_.values.contains(input.first);
      };
      const bool in_run = model || (batcher_.is_required() && error.kind() == ErrorKind::invalid);
      if (is_carrying()) throw error.within(outcome.input);
      if (in_run ? error.kind() == ErrorKind::device : std::ranges::none_of(inputs, varies))
        naming_model(arguments_.model, [&] { throw error; });
      outcome.error = error.within(outcome.input);
      return std::nullopt;
    }
  }

  // They need the outputs' types, and so the first run.
  const Answers& answers() {
    if (!answers_) {
      announce_model(arguments_, target_, runs_.work(), console_);
      answers_.emplace(arguments_, session_);
    }
    return *answers_;
  }

  const Arguments& arguments_;
  const Target& target_;
  const FileSet& set_;
  Console& console_;
  Batcher batcher_;
  Graph declared_;  // the inputs and the metadata
  InputReader reader_;
  Loaded shared_;
  Session session_;
  Delivery delivery_;
  TimedRuns runs_;
  std::optional<Answers> answers_;
  std::vector<ReadItem> waiting_;
  std::vector<Tensors> values_;  // of those that could be read
  bool has_logged_ = false;
};

}  // namespace

int run_many(const Arguments& arguments, const Target& target, ModelFile opened,
             const std::vector<NamedFile>& shared, const FileSet& set, Interval loading, Console& console) {
  return ManyRuns(arguments, target, std::move(opened), shared, set, console).run(loading);
}

}  // namespace vkfuse::app
