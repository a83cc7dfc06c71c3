#include "arguments.hpp"

#include <CLI/CLI.hpp>
#include <limits>

#include "base/text.hpp"
#include "commands.hpp"
#include "model.hpp"

namespace vkfuse::app {
namespace {

constexpr int64_t kMostRuns = 10'000'000;

constexpr const char* kExamples = R"(Examples:
  vkfuse run model.onnx --input photo.jpg --labels classes.txt
  vkfuse run model.onnx --precision fp16 --repeat 100 --profile
  vkfuse optimize model.onnx --explain
  vkfuse verify model.onnx --precision fp16
  vkfuse dump-graph model.onnx --format html -o graph.html

Exit status: 0 done; 1 verify or selftest found a difference; 2 bad usage, model or input; 3 device failure.)";

// Unlike CLI11's own check, it suggests the nearest word.
CLI::Validator one_of(const Names& words) {
  const auto check = [words](const std::string& word) {
    if (std::find(words.begin(), words.end(), word) != words.end()) return std::string();
    return fmt::format("'{}' is not one of {}{}", word, join(words, ", "), did_you_mean(word, words));
  };
  return {check, ""};
}

// Unlike CLI11's own check, it refuses NaN.
CLI::Validator between(double least, double most) {
  const auto check = [=](const std::string& word) {
    char* end = nullptr;
    const double value = std::strtod(word.c_str(), &end);
    if (!word.empty() && *end == '\0' && value >= least && value <= most) return std::string();
    return fmt::format("'{}' is not a number from {} to {}", word, least, most);
  };
  return {check, ""};
}

// Adds flags to one command, under one heading of its help.
class Flags {
 public:
  Flags(CLI::App& command, std::string heading) : command_(&command), heading_(std::move(heading)) {}

  CLI::Option* flag(const std::string& name, const std::function<void()>& action, const std::string& help) {
    return command_->add_flag_callback(name, action, help)->group(heading_);
  }
  CLI::Option* flag(const std::string& name, bool& value, const std::string& help) {
    return flag(
        name, [&value] { value = true; }, help);
  }
  // The last of several wins.
  template <typename T>
  CLI::Option* value(const std::string& name, const char* form, T& value, const std::string& help) {
    return command_->add_option(name, value, help)->type_name(form)->take_last()->group(heading_);
  }
  CLI::Option* text(const std::string& name, const char* form,
                    const std::function<void(const std::string&)>& action, const std::string& help) {
    return command_->add_option_function<std::string>(name, action, help)
        ->type_name(form)
        ->take_last()
        ->group(heading_);
  }
  // One item each time that the flag is given.
  template <typename T>
  CLI::Option* list(const std::string& name, const char* form, std::vector<T>& items,
                    const std::string& help) {
    return command_->add_option(name, items, help)->type_name(form)->allow_extra_args(false)->group(heading_);
  }

 private:
  CLI::App* command_;
  std::string heading_;
};

void add_options(Flags flags, OptionGroup group, Options& to) {
  for (const OptionRow& row : option_table()) {
    if (row.group != group) continue;
    const std::string name = fmt::format("--{}", row.name);
    const auto set = [&row, &to](const std::string& value) { to.set(row.name, value); };
    if (row.kind == OptionKind::flag) {
      flags.flag(
          name, [set] { set("1"); }, std::string(row.help));
    } else {
      flags.text(name, std::string(row.form).c_str(), set, std::string(row.help))->trigger_on_parse();
    }
  }
}

void add_general_flags(CLI::App& command, Arguments& to) {
  Flags flags(command, "General");
  flags.flag("--json", to.json, "Print one JSON object and nothing else");
  flags.flag(
      "-v,--verbose", [&] { to.verbosity = Verbosity::verbose; }, "Log more");
  flags.flag(
      "-q,--quiet", [&] { to.verbosity = Verbosity::quiet; }, "Log only warnings and errors");
  add_options(flags, OptionGroup::cache, to.options);
}

void add_model_flags(CLI::App& command, Arguments& to) {
  command.add_option("MODEL", to.model, "A .json graph or an .onnx file")->type_name("");
  Flags flags(command, "Model and inputs");
  flags.list("-i,--input", "[NAME=]FILE", to.inputs,
             "A picture, or a .npy, .npz or .bin file; for run also a folder, 'GLOB' or @LIST (default: "
             "random values)");
  add_options(flags, OptionGroup::model, to.options);
  flags.list("--cut-at", "NAME", to.cut_at, "Make this value an output, and drop the rest");
}

void add_image_flags(CLI::App& command, Arguments& to) {
  Preprocess& image = to.preprocess;
  Flags flags(command, "Images (default: as the model's metadata says)");
  flags.value("--preset", "NAME", to.preset, join(preprocess_presets(), ", "))
      ->check(one_of(preprocess_presets()));
  flags.value("--resize", "N", image.resize, "Scale the shorter side to N pixels");
  const auto set_crop = [&image](const std::string& text) {
    const Shape sides = parse_shape(text);
    if (sides.empty() || sides.size() > 2) fail(ErrorKind::usage, "--crop takes N or HxW, not '{}'", text);
    image.crop = {sides.front(), sides.back()};
  };
  flags.text("--crop", "N|HxW", set_crop, "Then keep the centre");
  flags.value("--fit", "stretch|crop|letterbox", image.fit, "How a picture meets a fixed size");
  flags.value("--multiple-of", "N", image.multiple_of, "Round an open size to this");
  flags.value("--background", "COLOUR", image.background,
              "What lies under a transparent picture (default: white)");
  flags.value("--pad", "COLOUR", image.pad,
              "What lies around a small one (default: grey in a letterbox, else black)");
  flags.value("--interpolation", "bilinear|bicubic", image.interpolation, "The filter for resizing");
  flags.value("--channels", "rgb|bgr|grey", image.channels, "The order of the channels");
  flags.value("--layout", "nchw|nhwc", image.layout, "The order of the axes");
  flags.list("--mean", "R,G,B", image.mean, "Subtract from pixels that run from 0 to 1")->delimiter(',');
  flags.list("--std", "R,G,B", image.std, "Then divide")->delimiter(',');
}

void add_run_flags(Flags flags, Arguments& to) {
  flags.value("--output-dir", "DIR", to.output_dir, "Write one .npy file an output");
  flags.flag("--png", to.png, "Also draw masks and pictures there (default: for an image input)");
  flags.value("--labels", "FILE", to.labels, "Names of the classes, one a line");
  flags.value("--top", "N", to.top, "Show the N best classes (default: 5 with labels)")
      ->check(between(1, 1e9));
  flags.flag("--recursive", to.recursive, "Also run the files of subfolders");
  flags.value("--batch", "N", to.batch, "Run N files at once, where the model allows it")
      ->check(between(1, 1 << 16));
  flags.value("--results", "FILE.csv|.jsonl", to.results, "Write a row for each file");
  flags.flag("--stack", to.stack, "Write one array an output, with a row for each file");
  flags.value("--repeat", "N", to.repeat, "Timed runs (default: 1)")->check(between(1, kMostRuns));
  flags.value("--warmup", "N", to.warmup, "Untimed runs before them (default: 1 with --repeat)")
      ->check(between(0, kMostRuns));
  flags.value("--interval", "MS", to.interval_ms, "Wait so long between runs, as for a camera")
      ->check(between(0, 1e7));
  flags.flag("--profile", to.profile, "Time each kernel");
  flags.value("--trace", "FILE", to.trace, "Write a trace for Perfetto or Chrome");
}

void add_optimize_flags(Flags flags, Arguments& to) {
  flags.value("-o,--output", "OUT.json", to.output, "Default for m.onnx: m.opt.json");
  flags.flag("--explain", to.explain, "List every rewrite, and why others were not made");
  flags
      .value("--tolerance", "X", to.tolerance,
             "Keep wider what the --input files need for this relative error, under fp16 or --weights")
      ->check(between(0, 1e30));
  flags.value("--weights", "fp16|int8|int4", to.weights, "Round the large weights, to make the file smaller")
      ->check(one_of({"fp16", "int8", "int4"}));
}

void add_dump_graph_flags(Flags flags, Arguments& to) {
  Names stops = pass_names();
  stops.emplace_back("all");
  flags.value("--after", "PASS|all", to.after, "Show the graph after this pass")->check(one_of(stops));
  flags.value("--format", "text|json|dot|html", to.format, "Default: by the extension of -o, else text")
      ->check(one_of({"text", "json", "dot", "html"}));
  flags.value("--shaders", "DIR", to.shaders, "Write the generated GLSL");
  flags.flag("--profile", to.profile, "Run the model, and show each kernel's time");
  flags.value("-o,--output", "FILE", to.output, "Default: the standard output");
}

void add_verify_flags(Flags flags, Arguments& to) {
  flags.list("--expect", "[NAME=]FILE", to.expect, "Compare an output with your own answer too");
  flags.value("--tolerance", "X", to.tolerance, "The worst error over a slice's largest magnitude")
      ->check(between(0, 1e30));
}

void add_tune_flags(Flags flags, Arguments& to) {
  flags.value("--budget", "SECONDS", to.budget, "How long to take (30)")->check(between(0.001, 1e6));
  flags.value("-o,--output", "FILE", to.output, "Add the result to this file, not to the cache");
}

void add_compile_flags(Flags flags, Arguments& to) {
  flags.flag("--stats", to.stats, "List each pipeline's registers and spills, as the driver counts them");
}

void add_selftest_flags(Flags flags, Arguments& to) {
  flags.value("-o,--output", "REPORT.json", to.output, "Write a report, which holds nothing personal");
  flags.value("--budget", "SECONDS", to.budget, "How long to time variants (30); 0 only checks")
      ->check(between(0, 1e6));
}

struct Subcommand {
  const char* name;
  Command command;
  const char* help;
  const char* example;
  void (*add_own_flags)(Flags, Arguments&) = nullptr;  // null for those that open no device
  bool takes_model = add_own_flags != nullptr;
};

constexpr std::array kSubcommands{
    Subcommand{
        "run", run_command, "Optimize, compile and run a model",
        "run model.onnx --input x=x.npy --output-dir out\n  vkfuse run model.onnx --input photos/ --top 3",
        add_run_flags},
    Subcommand{"optimize", optimize_command, "Run the passes and write the result; needs no GPU",
               "optimize model.onnx --shape x=1x3x224x224 -o fast.json --explain", add_optimize_flags},
    Subcommand{"dump-graph", dump_graph_command, "Show the graph, its placement and its shaders",
               "dump-graph model.onnx --after all --shaders glsl", add_dump_graph_flags},
    Subcommand{"verify", verify_command, "Compare each pass and kernel with the reference",
               "verify model.onnx --input x.npy --expect y=torch.npy", add_verify_flags},
    Subcommand{"tune", tune_command, "Measure kernel variants on this device and keep the fastest",
               "tune model.onnx --precision fp16 --budget 20", add_tune_flags},
    Subcommand{"compile", compile_command, "Fill the cache ahead of a first run; runs nothing",
               "compile model.onnx --precision fp16 --stats", add_compile_flags},
    Subcommand{"selftest", selftest_command, "Check every kind of kernel on this device, and time it",
               "selftest -o report.json", add_selftest_flags, false},
    Subcommand{"devices", devices_command, "List the Vulkan devices", "devices --json"},
    Subcommand{"ops", ops_command, "List the operators and where each runs", "ops"},
};

void add_subcommand(CLI::App& app, const Subcommand& subcommand, Arguments& to) {
  CLI::App& command = *app.add_subcommand(subcommand.name, subcommand.help);
  command.footer(fmt::format("Example:\n  vkfuse {}", subcommand.example));
  command.callback([&] { to.command = subcommand.command; });
  if (subcommand.add_own_flags) subcommand.add_own_flags(Flags(command, "Options"), to);
  if (subcommand.takes_model) {
    add_model_flags(command, to);
    add_image_flags(command, to);
    add_options(Flags(command, "Optimization"), OptionGroup::optimization, to.options);
  }
  if (subcommand.add_own_flags) add_options(Flags(command, "Device"), OptionGroup::device, to.options);
  add_general_flags(command, to);
}

// CLI11 leaves unknown words to us, so that we can suggest what was meant.
void refuse_extras(const CLI::App& command) {
  for (const std::string& extra : command.remaining()) {
    if (extra == "--") continue;
    const bool is_flag = extra.starts_with('-');
    const std::string word = is_flag ? extra.substr(0, extra.find('=')) : extra;
    Names known;
    if (is_flag) {
      for (const CLI::Option* option : command.get_options()) known.push_back(option->get_name());
    } else {
      for (const CLI::App* subcommand : command.get_subcommands({})) known.push_back(subcommand->get_name());
    }
    const char* kind = known.empty() ? "unexpected argument" : "unknown command";
    std::error_code ignored;
    const bool is_file = known.empty() && std::filesystem::exists(word, ignored);
    const std::string hint =
        is_file ? "; give each file its own --input, and put a pattern in quotes" : did_you_mean(word, known);
    fail(ErrorKind::usage, "{} '{}'{}", is_flag ? "unknown flag" : kind, word,
         hint.empty() ? "; see --help" : hint);
  }
}

void check_complete(const CLI::App& app, const Arguments& arguments) {
  refuse_extras(app);
  if (app.get_subcommands().empty())
    fail(ErrorKind::usage, "give a command, as in `vkfuse run model.onnx`; see --help");
  const CLI::App& command = *app.get_subcommands().front();
  refuse_extras(command);
  if (command.get_option_no_throw("MODEL") && arguments.model.empty()) {
    fail(ErrorKind::usage, "give a model, as in `vkfuse {} model.onnx`", command.get_name());
  }
}

}  // namespace

Arguments parse_arguments(int count, const char* const* words, Console& console) {
  Arguments arguments;
  CLI::App app("Optimizes neural networks and runs them on any Vulkan GPU.", "vkfuse");
  app.allow_extras()->require_subcommand(0, 1)->footer(kExamples);
  app.get_formatter()->column_width(38);
  app.set_version_flag("--version", "vkfuse " VKFUSE_VERSION);
  add_general_flags(app, arguments);
  for (const Subcommand& subcommand : kSubcommands) add_subcommand(app, subcommand, arguments);
  try {
    app.parse(count, words);
  } catch (const CLI::CallForVersion& version) {
    console.line("{}", version.what());
    return {};
  } catch (const CLI::CallForHelp&) {
    console.write(app.help());
    return {};
  } catch (const CLI::ParseError& error) {
    fail(ErrorKind::usage, "{}", error.what());
  }
  check_complete(app, arguments);
  return arguments;
}

}  // namespace vkfuse::app
