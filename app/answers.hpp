#pragma once

#include "model.hpp"
#include "reference/compare.hpp"
#include "scores.hpp"
#include "session/session.hpp"

namespace vkfuse::app {

// One output of a run, as the user hears of it.
struct Answer {
  std::string name;
  Tensor tensor;
  ValueRange range;
  std::vector<Guess> guesses;
  std::optional<std::string> npy;
  std::optional<std::string> png;
  std::string png_kind;
};

// What became of one file, or of one file for each input.
struct Outcome {
  std::string input;
  std::vector<Answer> answers;
  std::optional<Error> error;
  std::optional<PictureGeometry> picture;
  double wall_ms = 0;
  std::optional<int64_t> row;  // in the stacked outputs
};

// Turns the outputs of a run into files, text and JSON.
class Answers {
 public:
  // Reads the labels, and throws if they or --top suit no output of the session, which is prepared.
  Answers(const Arguments& arguments, const Session& session);

  size_t top() const { return top_; }

  // Warns of values that are not finite, with `place` in front.
  std::vector<Answer> read(const Tensors& outputs, const std::string& place, Console& console) const;
  // Notes each file in its answer.
  void write(std::vector<Answer>& answers, const std::filesystem::path& folder, bool from_picture) const;

 private:
  bool ranks(const TensorType& type) const;

  const Arguments* arguments_;
  Names outputs_;
  Names labels_;
  size_t top_ = 0;
  std::map<std::string, ScoreKind> kinds_;
};

// Throws if `Answers::write` could replace one of the sources with one of these outputs.
void protect_from_answers(const SourceFiles& sources, const Names& outputs,
                          const std::filesystem::path& folder, bool with_png);

void print_answers(const std::vector<Answer>& answers, Console& console);
Json outputs_json(const std::vector<Answer>& answers);
Json to_json(const Outcome& outcome);

}  // namespace vkfuse::app
