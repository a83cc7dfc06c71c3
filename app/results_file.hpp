#pragma once

#include <fstream>

#include "answers.hpp"

namespace vkfuse::app {

// --results: a row for each outcome, as CSV or as JSON lines. Each row is in the file when `add` returns,
// except that a CSV file's header waits for the first success.
class ResultsFile {
 public:
  ResultsFile(std::filesystem::path path, bool has_pictures);

  void add(const Outcome& outcome);
  void finish();

 private:
  using Cells = std::vector<std::pair<std::string, std::string>>;  // a column, and its text in CSV

  Cells cells_of(const Outcome& outcome) const;
  void write_header(const Cells& first);
  void write_row(const Cells& cells);
  void write_line(const std::string& line);

  std::filesystem::path path_;
  bool is_csv_;
  bool has_pictures_;
  std::ofstream file_;
  Names columns_;
  std::vector<Cells> waiting_;
};

}  // namespace vkfuse::app
