#include "answers.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "formats/image.hpp"
#include "runtime/compare.hpp"

namespace vkfuse::app {
namespace {

constexpr size_t kDefaultTop = 5;
constexpr int64_t kFirstValues = 6;

Json guesses_json(const std::vector<Guess>& guesses, const Names& labels) {
  std::vector<Json> listed;
  listed.reserve(guesses.size());
  for (const Guess& guess : guesses) {
    listed.push_back(Json::object({{"row", guess.row},
                                   {"index", guess.index},
                                   {"label", labels.empty() ? Json() : Json(labels[guess.index])},
                                   {"score", guess.score},
                                   {"probability", guess.probability}}));
  }
  return listed;
}

void print_guesses(const std::vector<Guess>& guesses, const Names& labels, Console& console) {
  std::vector<Row> rows;
  rows.reserve(guesses.size());
  for (const Guess& guess : guesses) {
    rows.push_back({guesses.back().row > 0 ? fmt::format("  item {}", guess.row) : "",
                    fmt::format("{:.1f}%", 100 * guess.probability),
                    labels.empty() ? "" : labels[guess.index], fmt::format("(class {})", guess.index)});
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

Answers::Answers(const Arguments& arguments, const Graph& graph, bool from_image)
    : arguments_(&arguments),
      outputs_(graph.outputs),
      labels_(arguments.labels.empty() ? model_labels(graph) : read_labels(arguments.labels)),
      png_(arguments.png || from_image) {
  if (arguments.png && arguments.output_dir.empty()) fail(ErrorKind::usage, "--png needs --output-dir");
  const auto any_ranked = [&] {
    return std::any_of(outputs_.begin(), outputs_.end(),
                       [&](const auto& name) { return ranks(graph.type_of(name)); });
  };
  // The model's own labels may be for an output that --cut-at dropped.
  if (arguments.labels.empty() && !any_ranked()) labels_.clear();
  top_ = arguments.top.value_or(labels_.empty() ? 0 : kDefaultTop);
  if (top_ > 0) kinds_ = score_kinds(graph);
  if (top_ == 0 || any_ranked()) return;
  Names types;
  for (const std::string& name : outputs_)
    types.push_back(fmt::format("'{}' is {}", name, to_string(graph.type_of(name))));
  if (labels_.empty())
    fail(ErrorKind::usage, "--top needs an output with one score a class, but {}", abridge(types, 3));
  fail(ErrorKind::usage, "{} has {}, but {}", arguments.labels, count_of(labels_.size(), "label"),
       abridge(types, 3));
}

bool Answers::ranks(const TensorType& type) const {
  const auto classes = static_cast<size_t>(class_count(type));
  return classes > 0 && (labels_.empty() || classes == labels_.size());
}

void Answers::protect(const std::vector<NamedFile>& inputs) const {
  if (arguments_->output_dir.empty()) return;
  std::error_code ignored;
  for (const std::string& stem : safe_file_stems(outputs_)) {
    for (const NamedFile& input : inputs) {
      const auto output = std::filesystem::path(arguments_->output_dir) /
                          (stem + (is_image_file(input.path) ? ".png" : ".npy"));
      if (!std::filesystem::equivalent(output, input.path, ignored)) continue;
      fail(ErrorKind::usage, "writing {} would overwrite input '{}'; choose another --output-dir",
           output.string(), input.name);
    }
  }
}

Json Answers::deliver(const Tensors& outputs, const std::string& subfolder, Console& console) const {
  std::vector<Files> files(outputs_.size());
  if (!arguments_->output_dir.empty()) {
    const auto hold = console.interrupts().hold();
    const std::filesystem::path folder = std::filesystem::path(arguments_->output_dir) / subfolder;
    const Names stems = safe_file_stems(outputs_);
    for (size_t i = 0; i < outputs_.size(); ++i) files[i] = write(outputs.at(outputs_[i]), folder / stems[i]);
  }
  std::vector<Json> listed;
  for (size_t i = 0; i < outputs_.size(); ++i)
    listed.push_back(report(outputs_[i], outputs.at(outputs_[i]), files[i], console));
  return listed;
}

Answers::Files Answers::write(const Tensor& tensor, const std::filesystem::path& stem) const {
  Files files{stem.string() + ".npy"};
  write_npy(tensor, *files.npy);
  if (png_ && class_count(tensor.type()) == 0 && fits_png(tensor.type())) {
    files.png = stem.string() + ".png";
    files.png_kind = write_png(tensor, *files.png);
  }
  return files;
}

Json Answers::report(const std::string& name, const Tensor& tensor, const Files& files,
                     Console& console) const {
  const ValueRange range = range_of(tensor);
  if (range.not_finite > 0) {
    const bool halves = arguments_->compile.precision == Precision::fp16;
    console.warn(fmt::format("output '{}' is not finite: {} of its {} values are NaN or infinite{}", name,
                             range.not_finite, tensor.count(),
                             halves ? "; `vkfuse verify --precision fp16` finds the first overflow" : ""));
  }
  const std::vector<Guess> guesses =
      top_ > 0 && ranks(tensor.type()) ? best_guesses(tensor, kinds_.at(name), top_) : std::vector<Guess>();
  if (!arguments_->json) {
    console.line("{}: {}, from {:.6g} to {:.6g}: {}", name, to_string(tensor.type()), range.min, range.max,
                 first_values(tensor));
    print_guesses(guesses, labels_, console);
    if (files.npy) console.line("  wrote {}", *files.npy);
    if (files.png) console.line("  wrote {} ({})", *files.png, files.png_kind);
  }
  Json::Fields fields{{"name", name},
                      {"dtype", name_of(tensor.dtype())},
                      {"shape", tensor.shape()},
                      {"file", files.npy},
                      {"min", range.min},
                      {"max", range.max},
                      {"not_finite", range.not_finite}};
  if (files.png) fields.emplace_back("png", files.png);
  if (!guesses.empty()) fields.emplace_back("top", guesses_json(guesses, labels_));
  return Json::object(fields);
}

}  // namespace vkfuse::app
