#include "answers.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "formats/labels.hpp"
#include "pictures/output.hpp"

namespace vkfuse::app {
namespace {

constexpr size_t kDefaultTop = 5;
constexpr int64_t kFirstValues = 6;

Json guesses_json(const std::vector<Guess>& guesses) {
  std::vector<Json> listed;
  listed.reserve(guesses.size());
  for (const Guess& guess : guesses) {
    listed.push_back(Json::object({{"row", guess.row},
                                   {"index", guess.index},
                                   {"label", guess.label},
                                   {"score", guess.score},
                                   {"probability", guess.probability}}));
  }
  return listed;
}

void print_guesses(const std::vector<Guess>& guesses, Console& console) {
  std::vector<Row> rows;
  rows.reserve(guesses.size());
  for (const Guess& guess : guesses) {
    rows.push_back({guesses.back().row > 0 ? fmt::format("  item {}", guess.row) : "",
                    fmt::format("{:.1f}%", 100 * guess.probability), guess.label.value_or(""),
                    fmt::format("(class {})", guess.index)});
  }
  console.table(rows, "lrll");
}

std::string first_values(const Tensor& tensor) {
  Names values;
  for (int64_t i = 0; i < std::min(tensor.count(), kFirstValues); ++i) {
    values.push_back(is_float(tensor.dtype()) ? fmt::format("{:.6g}", tensor.get_double(i))
                                              : std::to_string(tensor.get_int(i)));
  }
  if (tensor.count() > kFirstValues) values.emplace_back("...");
  return join(values, " ");
}

}  // namespace

Answers::Answers(const Arguments& arguments, const Session& session)
    : arguments_(&arguments),
      outputs_(session.output_names()),
      labels_(arguments.labels.empty() ? model_labels(session.graph()) : read_labels(arguments.labels)) {
  const auto any_ranked = [&] {
    return std::ranges::any_of(session.output_types(),
                               [&](const Port& output) { return ranks(output.type); });
  };
  // The model's own labels may be for an output that --cut-at dropped.
  if (arguments.labels.empty() && !any_ranked()) labels_.clear();
  const bool tabulates = !arguments.results.empty() && !arguments.stack && any_ranked();
  top_ = arguments.top.value_or(labels_.empty() && !tabulates ? 0 : kDefaultTop);
  if (top_ > 0 && !session.is_scripted()) kinds_ = score_kinds(session.work({}).parts[0].model->graph());
  if (top_ == 0 || any_ranked()) return;
  Names types;
  for (const auto& [name, type] : session.output_types())
    types.push_back(fmt::format("'{}' is {}", name, to_string(type)));
  if (labels_.empty())
    fail(ErrorKind::usage, "--top needs an output with one score a class, but {}", abridge(types, 3));
  fail(ErrorKind::usage, "{} has {}, but {}", arguments.labels, count_of(labels_.size(), "label"),
       abridge(types, 3));
}

bool Answers::ranks(const TensorType& type) const {
  const auto classes = static_cast<size_t>(class_count(type));
  return classes > 0 && (labels_.empty() || classes == labels_.size());
}

std::vector<Answer> Answers::read(const Tensors& outputs, const std::string& place, Console& console) const {
  std::vector<Answer> answers;
  for (const std::string& name : outputs_) {
    const Tensor& tensor = outputs.at(name);
    Answer& answer = answers.emplace_back(Answer{name, tensor, range_of(tensor)});
    if (answer.range.not_finite > 0) {
      console.warn(fmt::format("{}output '{}' is not finite: {} of its {} values are NaN or infinite", place,
                               name, answer.range.not_finite, tensor.count()));
    }
    if (top_ > 0 && ranks(tensor.type()))
      answer.guesses =
          best_guesses(tensor, kinds_.contains(name) ? kinds_.at(name) : ScoreKind::unknown, top_);
    for (Guess& guess : answer.guesses) {
      if (!labels_.empty()) guess.label = labels_[guess.index];
    }
  }
  return answers;
}

void Answers::write(std::vector<Answer>& answers, const std::filesystem::path& folder,
                    bool from_picture) const {
  const Names stems = safe_file_stems(outputs_);
  for (size_t i = 0; i < answers.size(); ++i) {
    Answer& answer = answers[i];
    const std::string stem = folder / stems[i];
    write_npy(answer.tensor, stem + ".npy");
    answer.npy = stem + ".npy";
    const TensorType& type = answer.tensor.type();
    if (!(arguments_->png || from_picture) || class_count(type) > 0 || !fits_png(type)) continue;
    answer.png_kind = write_png(answer.tensor, stem + ".png");
    answer.png = stem + ".png";
  }
}

void protect_from_answers(const SourceFiles& sources, const Names& outputs,
                          const std::filesystem::path& folder, bool with_png) {
  constexpr std::string_view kAdvice = "choose another --output-dir";
  sources.protect(folder, kAdvice);
  for (const std::string& stem : safe_file_stems(outputs)) {
    sources.protect(folder / (stem + ".npy"), kAdvice);
    if (with_png) sources.protect(folder / (stem + ".png"), kAdvice);
  }
}

void print_answers(const std::vector<Answer>& answers, Console& console) {
  for (const Answer& answer : answers) {
    console.line("{}: {}, from {:.6g} to {:.6g}: {}", answer.name, to_string(answer.tensor.type()),
                 answer.range.min, answer.range.max, first_values(answer.tensor));
    print_guesses(answer.guesses, console);
    if (answer.npy) console.line("  wrote {}", *answer.npy);
    if (answer.png) console.line("  wrote {} ({})", *answer.png, answer.png_kind);
  }
}

Json outputs_json(const std::vector<Answer>& answers) {
  std::vector<Json> listed;
  for (const Answer& answer : answers) {
    Json::Fields fields{{"name", answer.name},
                        {"dtype", name_of(answer.tensor.dtype())},
                        {"shape", answer.tensor.shape()},
                        {"file", answer.npy},
                        {"min", answer.range.min},
                        {"max", answer.range.max},
                        {"not_finite", answer.range.not_finite}};
    if (answer.png) fields.emplace_back("png", answer.png);
    if (!answer.guesses.empty()) fields.emplace_back("top", guesses_json(answer.guesses));
    listed.push_back(Json::object(fields));
  }
  return listed;
}

Json to_json(const Outcome& outcome) {
  if (outcome.error) return Json::object({{"input", outcome.input}, {"error", to_json(*outcome.error)}});
  Json::Fields fields{
      {"input", outcome.input}, {"outputs", outputs_json(outcome.answers)}, {"wall_ms", outcome.wall_ms}};
  if (outcome.picture) fields.emplace_back("picture", picture_json(*outcome.picture));
  if (outcome.row) fields.emplace_back("row", outcome.row);
  return Json::object(fields);
}

}  // namespace vkfuse::app
