#include "results_file.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "formats/reading.hpp"

namespace vkfuse::app {
namespace {

// A spreadsheet takes a cell that begins with one of these for a formula, even in quotes.
std::string text_cell(std::string_view text) {
  const std::string valid = to_utf8(text);
  const size_t first = valid.find_first_not_of(' ');
  const bool is_formula = first != std::string::npos &&
                          std::string_view("=+-@\t\r\n").find(valid[first]) != std::string_view::npos;
  std::string cell = is_formula ? "'" : "";
  for (const char c : valid) cell.append(c == '"' ? 2 : 1, c);
  return cell.find_first_of("\",;\t\r\n") == std::string::npos ? cell : '"' + cell + '"';
}

std::string number_cell(double value) {
  return std::isfinite(value) ? fmt::format("{:.7g}", value) : text_cell(fmt::format("{}", value));
}

}  // namespace

ResultsFile::ResultsFile(std::filesystem::path path, bool has_pictures)
    : path_(std::move(path)), is_csv_(extension_of(path_) == ".csv"), has_pictures_(has_pictures) {}

ResultsFile::Cells ResultsFile::cells_of(const Outcome& outcome) const {
  Cells cells{{"input", text_cell(outcome.input)}};
  if (outcome.row) cells.emplace_back("row", std::to_string(*outcome.row));
  for (const Answer& answer : outcome.answers) {
    const std::string prefix = outcome.answers.size() > 1 ? answer.name + '_' : "";
    size_t rank = 0;
    for (const Guess& guess : answer.guesses) {
      rank = rank > 0 && (&guess - 1)->row == guess.row ? rank + 1 : 1;
      const std::string item = answer.guesses.back().row > 0 ? fmt::format("item_{}_", guess.row) : "";
      const auto column = [&](const char* what) {
        return prefix + item + what + (rank > 1 ? fmt::format("_{}", rank) : "");
      };
      if (guess.label) cells.emplace_back(column("label"), text_cell(*guess.label));
      cells.emplace_back(column("class"), std::to_string(guess.index));
      cells.emplace_back(column("probability"), number_cell(guess.probability));
    }
    if (const Tensor& tensor = answer.tensor; tensor.count() == 1)
      cells.emplace_back(prefix + "value", is_float(tensor.dtype()) ? number_cell(tensor.get_double(0))
                                                                    : std::to_string(tensor.get_int(0)));
    if (answer.npy) cells.emplace_back(prefix + "file", text_cell(*answer.npy));
  }
  if (has_pictures_) {
    const auto [y, x] = outcome.picture.value_or(PictureGeometry{});
    for (const auto& [column, value] : {std::pair<const char*, double>{"width", x.source},
                                        {"height", y.source},
                                        {"scale_x", x.scale()},
                                        {"scale_y", y.scale()},
                                        {"offset_x", x.offset()},
                                        {"offset_y", y.offset()}}) {
      cells.emplace_back(column, outcome.picture ? number_cell(value) : "");
    }
  }
  cells.emplace_back("error", outcome.error ? text_cell(outcome.error->what()) : "");
  return cells;
}

void ResultsFile::add(const Outcome& outcome) {
  if (!is_csv_) return write_line(to_json(outcome).ascii() + '\n');
  Cells cells = cells_of(outcome);
  if (columns_.empty() && outcome.error) return waiting_.push_back(std::move(cells));
  if (columns_.empty()) write_header(cells);
  write_row(cells);
}

void ResultsFile::finish() {
  if (columns_.empty() && !waiting_.empty()) write_header(waiting_.front());
}

// Without the mark, Excel reads the file in the system's code page.
void ResultsFile::write_header(const Cells& first) {
  Names titles;
  for (const auto& cell : first) titles.push_back(text_cell(columns_.emplace_back(cell.first)));
  write_line("\xEF\xBB\xBF" + join(titles, ",") + "\r\n");
  for (const Cells& cells : waiting_) write_row(cells);
}

void ResultsFile::write_row(const Cells& cells) {
  const std::map<std::string, std::string> by_column(cells.begin(), cells.end());
  Names row;
  for (const std::string& column : columns_)
    row.push_back(by_column.contains(column) ? by_column.at(column) : "");
  write_line(join(row, ",") + "\r\n");
}

void ResultsFile::write_line(const std::string& line) {
  if (!file_.is_open()) file_ = open_for_writing(path_);
  file_ << line;
  flush_or_fail(file_, path_);
}

}  // namespace vkfuse::app
