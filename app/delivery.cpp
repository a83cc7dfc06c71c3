#include "delivery.hpp"

#include "commands.hpp"

namespace vkfuse::app {

Delivery::Delivery(const Arguments& arguments, const Names& outputs, SourceFiles sources, const FileSet& set,
                   Console& console)
    : arguments_(&arguments), console_(&console), sources_(std::move(sources)), total_(set.items().size()) {
  const std::filesystem::path folder = arguments.output_dir;
  const bool has_pictures = set.has_pictures();
  if (!folder.empty() || !arguments.results.empty() || !arguments.trace.empty()) set.add_to(sources_);
  sources_.protect(arguments.trace);
  sources_.protect(arguments.results);
  if (!arguments.results.empty()) results_.emplace(arguments.results, has_pictures);
  if (!folder.empty()) folder_.emplace(folder, set);
  if (arguments.stack) {
    for (const std::filesystem::path& path : stacks_.emplace(folder, outputs).paths())
      sources_.protect(path, "choose another --output-dir");
  } else if (std::filesystem::exists(folder)) {
    sources_.protect(folder);
    for (const FileSet::Item& item : set.items())
      protect_from_answers(sources_, outputs, folder / item.name, arguments.png || has_pictures);
  }
  if (arguments.json) spool_.reset(std::tmpfile());
  if (arguments.json && !spool_) fail(ErrorKind::usage, "cannot make a temporary file for the report");
}

void Delivery::write_files(const FileSet::Item& item, Outcome& outcome, const Answers& answers) {
  const std::filesystem::path folder = std::filesystem::path(arguments_->output_dir) / item.name;
  try {
    if (stacks_) stacks_->check(outcome.answers);
    if (std::error_code ignored; !stacks_ && std::filesystem::is_regular_file(folder, ignored))
      fail(ErrorKind::usage, "its results belong in {}, which is a file", folder.string());
  } catch (const Error& error) {
    outcome = {.input = outcome.input, .error = error.within(outcome.input)};
    return;
  }
  if (stacks_) return stacks_->add(outcome);
  answers.write(outcome.answers, folder, outcome.picture.has_value());
  for (const Answer& answer : outcome.answers) {
    folder_->note_written(*answer.npy);
    if (answer.png) folder_->note_written(*answer.png);
  }
}

void Delivery::deliver(const FileSet::Item& item, Outcome outcome, const Answers* answers) {
  {
    const auto hold = console_->interrupts().hold();
    // A mistake in the flags costs no earlier result.
    if (folder_ && (!outcome.error || outcome.error->kind() != ErrorKind::usage))
      folder_->remove_outdated(sources_, *console_);
    if (folder_ && !outcome.error) write_files(item, outcome, *answers);
    if (results_) results_->add(outcome);
  }
  if (outcome.error) {
    ++failures_;
    status_ = std::max<int>(status_, outcome.error->kind() == ErrorKind::device ? kDeviceFailure : kBadInput);
    console_->error(outcome.error->what());
  } else if (!spool_) {
    console_->line("== {}", outcome.input);
    print_answers(outcome.answers, *console_);
  }
  if (spool_) fmt::print(spool_.get(), "{}{}", done_ > 0 ? ", " : "", to_json(outcome).ascii());
  show_progress(item.name);
}

void Delivery::show_progress(const std::string& name) {
  const double rate = 1000 * static_cast<double>(++done_) / since_start_.stop().ms();
  console_->progress(done_, total_, fmt::format("{:.1f} files/s {}", rate, name));
}

void Delivery::finish() {
  const auto hold = console_->interrupts().hold();
  if (results_) results_->finish();
  if (stacks_ && stacks_->rows() > 0) {
    for (const std::filesystem::path& path : stacks_->paths()) folder_->note_written(path);
  }
  const double seconds = since_start_.ms() / 1000;
  console_->note(fmt::format("{} in {:.1f} s, {:.1f} files/s{}", count_of(done_, "file"), seconds,
                             static_cast<double>(done_) / seconds,
                             failures_ > 0 ? fmt::format("; {} failed", failures_) : ""));
}

void Delivery::print_report(const Json::Fields& fields) {
  if (std::fflush(spool_.get()) != 0) fail(ErrorKind::usage, "cannot write a temporary file for the report");
  std::rewind(spool_.get());
  std::string head = Json::object(fields).ascii();
  head.pop_back();
  console_->write(head + ", \"results\": [");
  std::string piece(1 << 16, '\0');
  while (const size_t count = std::fread(piece.data(), 1, piece.size(), spool_.get()))
    console_->write({piece.data(), count});
  console_->write("]}\n");
}

}  // namespace vkfuse::app
