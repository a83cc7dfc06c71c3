#pragma once

#include "output_folder.hpp"
#include "results_file.hpp"
#include "stacks.hpp"

namespace vkfuse::app {

// Where the outcomes of many files go, one at a time: the terminal, --output-dir, --results and the report.
class Delivery {
 public:
  // Throws if it could overwrite one of the sources or of the set's files.
  Delivery(const Arguments& arguments, const Names& outputs, SourceFiles sources, const FileSet& set,
           Console& console);

  void deliver(const FileSet::Item& item, Outcome outcome, const Answers* answers);
  void finish();
  // Prints the JSON report with its "results".
  void print_report(const Json::Fields& fields);
  int exit_status() const { return status_; }

 private:
  void write_files(const FileSet::Item& item, Outcome& outcome, const Answers& answers);
  void show_progress(const std::string& name);

  const Arguments* arguments_;
  Console* console_;
  SourceFiles sources_;
  size_t total_;
  size_t done_ = 0;
  size_t failures_ = 0;
  int status_ = 0;
  Interval since_start_;
  std::optional<OutputFolder> folder_;
  std::optional<Stacks> stacks_;
  std::optional<ResultsFile> results_;
  // The report's results wait on disk, as they may be many, and a device that fails must leave only its
  // error.
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> spool_{nullptr, std::fclose};
};

}  // namespace vkfuse::app
