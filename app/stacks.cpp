#include "stacks.hpp"

#include "base/text.hpp"

namespace vkfuse::app {

Stacks::Stacks(const std::filesystem::path& folder, const Names& outputs) {
  for (const std::string& stem : safe_file_stems(outputs)) paths_.push_back(folder / (stem + ".npy"));
  paths_.push_back(folder / "rows.txt");
}

void Stacks::check(const std::vector<Answer>& answers) const {
  for (size_t i = 0; i < types_.size(); ++i) {
    if (answers[i].tensor.type() == types_[i]) continue;
    invalid(
        "output '{}' is {}, which --stack cannot put below the {} of earlier files; give all inputs one size",
        answers[i].name, to_string(answers[i].tensor.type()), to_string(types_[i]));
  }
}

void Stacks::add(Outcome& outcome) {
  if (rows_ == 0) {
    for (const std::filesystem::path& path : paths_) files_.push_back(open_for_writing(path));
    for (const Answer& answer : outcome.answers) types_.push_back(answer.tensor.type());
  }
  outcome.row = rows_++;
  for (size_t i = 0; i < types_.size(); ++i) {
    TensorType whole = types_[i];
    if (whole.rank() == 0 || whole.shape[0] != 1) whole.shape.insert(whole.shape.begin(), 1);
    whole.shape[0] = rows_;
    const std::string header = npy_header(whole);
    const std::span<const std::byte> row = outcome.answers[i].tensor.bytes();
    // The header comes last, so that it never promises a row that is not there.
    files_[i].seekp(static_cast<std::streamoff>(header.size() + *outcome.row * row.size()));
    files_[i].write(reinterpret_cast<const char*>(row.data()), std::ssize(row)).seekp(0) << header;
    flush_or_fail(files_[i], paths_[i]);
    outcome.answers[i].npy = paths_[i];
  }
  flush_or_fail(files_.back() << printable(outcome.input) << '\n', paths_.back());
}

}  // namespace vkfuse::app
