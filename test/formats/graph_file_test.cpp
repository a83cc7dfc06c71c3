#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <limits>

#include "formats/model_file.hpp"
#include "formats/reading.hpp"
#include "formats/views.hpp"
#include "reference/reference.hpp"
#include "support.hpp"

namespace vkfuse {
namespace {

const std::string kSample = "test/formats/samples/version1.json";

const std::string kSmall = R"({"vkfuse": 1, "name": "caf\u00e9, // [x,]",
 "inputs": [{"name": "x", "dtype": "float32", "shape": [2]}],
 "constants": [{"name": "k", "dtype": "float32", "shape": [2], "data": [1, "inf"]}],
 "nodes": [
  {"op": "clamp", "name": "top", "inputs": ["a"], "outputs": ["y"], "attrs": {"min": 0}},
  {"op": "add", "inputs": ["x", "k"], "outputs": ["a"]}],
 "outputs": ["y"]})";

std::string widened(std::string_view ascii, size_t unit, bool big_endian) {
  std::string wide;
  for (const char c : ascii)
    wide += big_endian ? std::string(unit - 1, '\0') + c : c + std::string(unit - 1, '\0');
  return wide;
}

std::string safetensors(const std::string& header, size_t data_bytes) {
  return encode_little_endian(header.size(), 8) + header + std::string(data_bytes, '\0');
}

// Its name says what its one weight is filled with.
Graph filled_graph(int fill, int64_t count = 16) {
  Graph graph{.name = std::to_string(fill), .outputs = {"w"}};
  graph.constants["w"] = Tensor::from_ints({DType::int32, {count}}, Ints(count, fill));
  return graph;
}

void check_matched(const std::filesystem::path& path) {
  const Graph graph = read_model(path).graph;
  CHECK(graph.name == std::to_string(graph.constants.at("w").get_int(0)));
}

TEST_CASE("a version 1 file keeps its meaning and its form") {
  const ModelFile model = read_model(kSample);
  CHECK(model.files.size() == 2);
  const Tensors inputs{{"x", Tensor::from_doubles({DType::float32, {1, 1, 3, 3}}, std::vector(9, 1.0))},
                       {"gain", model.graph.constants.at(model.graph.inputs[1].default_value)}};
  CHECK(interpret(model.graph, inputs).at("y").to_doubles() == std::vector{90.0});
  const Scratch scratch;
  write_model(model.graph, scratch / "version1.json");
  CHECK(content_of(scratch / "version1.json") == content_of(kSample));
  CHECK(scratch.file_count() == 2);
}

TEST_CASE("every value survives writing and reading") {
  using Float = std::numeric_limits<float>;
  using Int = std::numeric_limits<int64_t>;
  const std::vector<double> floats{
      -0.0, Float::denorm_min(), 7.038531e-26F, 0.1, -Float::infinity(), Float::quiet_NaN(), 65504, 1e300};
  const Ints ints{Int::min(), Int::max(), (int64_t{1} << 53) + 1, -1, 0, 255, 1, 127};
  Graph graph{.outputs = {"__metadata__"}};
  for (const DType dtype : {DType::float32, DType::float16, DType::float64, DType::int8, DType::uint8,
                            DType::int32, DType::int64, DType::boolean}) {
    const std::string name = "\"\\\n\x1b é " + std::string(name_of(dtype));
    const TensorType type{dtype, {2, 4}};
    graph.constants[name] =
        is_float(dtype) ? Tensor::from_doubles(type, floats) : Tensor::from_ints(type, ints);
    graph.constants[name + " large"] = Tensor::from_ints({dtype, {11}}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10});
    graph.constants[name + " empty"] = Tensor({dtype, {3, 0}});
  }
  graph.constants["__metadata__"] = Tensor({DType::float32, {100}});
  const Scratch scratch;
  write_model(graph, scratch / "m.json");
  CHECK(read_model(scratch / "m.json").graph.constants == graph.constants);
}

TEST_CASE("a graph reads the same however it was saved") {
  const std::string plain = replaced(kSmall, "\\u00e9", "é");
  const std::vector<std::string> forms{
      plain,
      "\xEF\xBB\xBF" + kSmall,
      "\xFF\xFE" + widened(kSmall, 2, false),
      "\xFE\xFF" + widened(kSmall, 2, true),
      "// a comment\r" + kSmall,
      "// \"a comment\r\n" + replaced(kSmall, "\n", " /* ,] */\r\n"),
      replaced(kSmall, "[\"y\"]}", "[\"y\", /* last */ ], // end\n}"),
      replaced(kSmall, "[1, \"inf\"]", "[1.0, Infinity]"),
      replaced(kSmall, "[2]", "[2.0]"),
      replaced(kSmall, "\"min\": 0", "\"min\": 0, \"max\": null"),
  };
  const Scratch scratch;
  for (const std::string& form : forms) {
    CHECK(text_view(read_model(scratch.write("M.JSON", form)).graph) == text_view(parse_json_graph(kSmall)));
  }
  for (const std::string& form :
       {replaced(kSmall, "\\u00e9", "\xE9"), widened(kSmall, 2, false), widened(kSmall, 4, true)})
    check_refused([&] { read_model(scratch.write("m.json", form)); }, "save it as UTF-8");
  CHECK(decode_text(std::string("\xFF\xFE\x3D\xD8\x00\xDE", 6)) == "\U0001F600");
}

TEST_CASE("a faulty graph is refused with its cause") {
  const std::vector<std::array<std::string, 3>> faults{
      {"\"vkfuse\": 1", "\"vkfuse\": 3, \"new\": 0", "format version 3"},
      {"\"vkfuse\": 1,", "", "not a vkfuse graph"},
      {"\"nodes\"", "\"node\"", "unknown key 'node'; did you mean 'nodes'?"},
      {"\"attrs\"", "\"atrs\"", "node 'top' (clamp): unknown key 'atrs'; did you mean 'attrs'?"},
      {"\"clamp\"", "\"clmap\"", "did you mean 'clamp'?"},
      {"\"min\"", "\"mn\"", "node 'top' (clamp): unknown attribute 'mn'; did you mean 'min'?"},
      {"\"min\": 0", "\"min\": \"low\"", "'min': expected a number"},
      {"\"min\": 0", "\"min\": 0, \"min\": 1", "'min' appears twice"},
      {"\"float32\"", "\"flaot32\"", "input 'x': unknown type 'flaot32'; did you mean 'float32'?"},
      {"[2]", "[-1]", "write an open one as a string"},
      {"[2]", "[2.5]", "expected an integer"},
      {"[2]", "[4294967296, 4294967296]", "too large"},
      {"[2]", "[1,1,1,1,1,1,1,1,1]", "rank 9"},
      {"[2]", "[,]", "not valid JSON"},
      {"[1, \"inf\"]", "[1]", "constant 'k': float32[2] needs 2 values"},
      {"[1, \"inf\"]", "[1, 1e39]", "outside the range of float32"},
      {"[1, \"inf\"]", "[[1], [2]]", "do not have its shape"},
      {R"("float32", "shape": [2], "data": [1, "inf"])", R"("uint8", "shape": [], "data": [256])",
       "range of uint8"},
      {"[\"x\", \"k\"]", "[\"x\", \"y\"]", "cycle"},
      {"\"name\": \"k\"", "\"name\": \"x\"", "'x' is defined twice"},
      {"\"top\"", "\"top\", \"body\": []", "only a \"fused\" node"},
      {"\"top\"", "\"top\", \"precision\": \"fp8\"", "can only be \"fp32\""},
      {"\"name\"", "\"weights\": \"../w\", \"name\"", "leaves the model's folder"},
      {"\"name\"", "\"weights\": \"/w\", \"name\"", "leaves the model's folder"},
      {"\"name\"", "\"weights\": \"absent.safetensors\", \"name\"", "absent.safetensors: No such file"},
      {"\"name\"", "\"metadata\": " + std::string(100000, '['), "nested more than"},
      {kSmall, "", "the file is empty"},
      {kSmall, kSmall.substr(0, 100), "line 2"},
      {kSmall, "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
  };
  const Scratch scratch;
  for (const auto& fault : faults) {
    const auto path = scratch.write("m.json", replaced(kSmall, fault[0], fault[1]));
    check_refused([&] { read_model(path); }, fault[2]);
    check_refused([&] { read_model(path); }, path.string() + ": ");
  }
}

TEST_CASE("faulty weights are refused with their cause") {
  const std::string header = R"({"w": {"dtype": "F32", "shape": [1, 1, 3, 3], "data_offsets": [0, 36]}})";
  const std::vector<std::array<std::string, 2>> faults{
      {safetensors(header, 35), "tensor 'w': its offsets [0,36] lie outside"},
      {safetensors(replaced(header, "[0, 36]", "[36, 0]"), 36), "not a range"},
      {safetensors(replaced(header, "36]", "32]"), 36), "needs 36 bytes"},
      {safetensors(replaced(header, "F32", "F8_E5M2"), 36), "has type F8_E5M2"},
      {safetensors(header, 36).substr(0, 20), "truncated"},
      {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
  };
  const Scratch scratch;
  const auto path = scratch.write("in/m.json", content_of(kSample));
  for (const auto& fault : faults) {
    scratch.write("in/version1.safetensors", fault[0]);
    check_refused([&] { read_model(path); }, fault[1]);
  }
  std::filesystem::remove(scratch / "in/version1.safetensors");
  std::filesystem::create_symlink(scratch.write("blobs/2", safetensors(header, 36)),
                                  scratch / "in/version1.safetensors");
  check_refused([&] { read_model(path); }, "a link that leaves");
  // A download cache links both files into one folder.
  std::filesystem::rename(path, scratch / "blobs/1");
  std::filesystem::create_symlink(scratch / "blobs/1", path);
  CHECK(read_model(path).graph.constants.contains("w"));
}

TEST_CASE("a cut keeps only what its values need") {
  const ModelFile model = read_model(kSample, {"c"});
  CHECK(model.graph.outputs == Names{"c"});
  CHECK(model.graph.nodes.size() == 1);
  CHECK(model.graph.constants.size() == 1);
  CHECK(model.dropped_inputs == Names{"gain"});
  check_refused([] { read_model(kSample, {"stem"}); }, "its output is 'c'");
  const Scratch scratch;
  CHECK(read_model(scratch.write("m.json", replaced(kSmall, "clamp", "nms")), {"a"}).graph.nodes.size() == 1);
}

TEST_CASE("a graph and its weights stay a pair, under any name and through links") {
  namespace fs = std::filesystem;
  const Scratch scratch;
  const auto holds = [&](const char* name, int fill) {
    return read_model(scratch / name).graph.constants == filled_graph(fill).constants;
  };
  write_model(filled_graph(1), scratch / "net.v1");
  write_model(filled_graph(2), scratch / "net.v2");
  CHECK(holds("net.v1", 1));

  write_model(filled_graph(3), scratch / "m.json");
  const auto files = write_model(filled_graph(4), scratch / "real" / "m.json");
  fs::remove(scratch / "m.json");
  for (const char* link : {"m.json", "other.json"}) fs::create_symlink(files[0], scratch / link);
  CHECK(holds("m.json", 4));
  for (const fs::path& file : files) fs::permissions(file, fs::perms::owner_all);
  write_model(filled_graph(5), scratch / "other.json");
  for (const char* name : {"m.json", "other.json", "real/m.json"}) CHECK(holds(name, 5));
  fs::create_symlink("real/new.json", scratch / "dangling.json");
  write_model(filled_graph(6), scratch / "dangling.json");
  CHECK(holds("real/new.json", 6));
  for (const fs::path& file : files) CHECK(fs::status(file).permissions() == fs::perms::owner_all);
}

TEST_CASE("writing replaces nothing by accident") {
  const Scratch scratch;
  const auto source = write_model(filled_graph(1), scratch / "m.json");
  std::filesystem::create_symlink(source[0], scratch / "link.json");
  for (const char* name : {"m.json", "link.json", "m"}) {
    check_refused([&] { write_model(filled_graph(2), scratch / name, source); }, "which this command reads");
  }
  scratch.write("theirs.safetensors", safetensors("{}", 0));
  check_refused([&] { write_model(filled_graph(2), scratch / "theirs.json"); }, "which vkfuse did not write");
  scratch.write("theirs.json", R"({"of": "another program"})");
  check_refused([&] { write_model(filled_graph(2), scratch / "theirs.json"); }, "which vkfuse did not write");
  check_refused([&] { write_model(filled_graph(2), scratch / "m"); }, "m.json needs");
  CHECK(read_model(source[0]).graph.name == "1");
  CHECK(scratch.file_count() == 5);
}

TEST_CASE("a full disk leaves the old graph and weights") {
  const Scratch scratch;
  write_model(filled_graph(1), scratch / "m.json");
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{4096, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  bool refused = false;
  try {
    write_model(filled_graph(2, 4096), scratch / "m.json");
  } catch (const Error&) {
    refused = true;
  }
  setrlimit(RLIMIT_FSIZE, &usual);
  CHECK(std::signal(SIGXFSZ, handler) != SIG_ERR);
  CHECK(refused);
  CHECK(read_model(scratch / "m.json").graph.name == "1");
  check_matched(scratch / "m.json");
  CHECK(scratch.file_count() == 2);
}

TEST_CASE("writers that race and are killed leave a graph with its own weights") {
  const Scratch scratch;
  write_model(filled_graph(0), scratch / "m.json");
  for (unsigned round = 0; round < 100; ++round) {
    std::array<pid_t, 2> writers{};
    for (int id = 0; id < 2; ++id) {
      writers.at(id) = fork();
      REQUIRE(writers.at(id) >= 0);
      for (int fill = id; writers.at(id) == 0; fill += 2) write_model(filled_graph(fill), scratch / "m.json");
    }
    usleep(1000 + 37 * round);
    for (const pid_t writer : writers) kill(writer, SIGKILL);
    for (const pid_t writer : writers) waitpid(writer, nullptr, 0);
    check_matched(scratch / "m.json");
  }
}

TEST_CASE("views show annotations, and keep a name as text") {
  Graph graph = parse_json_graph(replaced(kSmall, "top", R"(</script>\"\u001b[2J&lt;\\N)"));
  infer_types(graph);
  const Annotations notes{{"a", {"cpu", "first\nsecond", "tile8", "void main() {}", 1.5}}};
  const std::string text = text_view(graph, notes);
  check_contains(text, "  a: float32[2] = add(x, k)  # cpu, tile8, 1.5 us\n    # first\n    # second\n");
  check_contains(text, R"('</script>"\u001b[2J&lt;\N')");
  check_contains(json_view(graph, notes),
                 R"("types": ["float32[2]"], "placement": "cpu", "reason": "first\nsecond")");
  check_contains(dot_view(graph, notes), R"(label="clamp\n</script>\"\\u001b[2J&amp;lt;\\N")");
  check_contains(dot_view(graph, notes), "node0 -> node1 [label=\"float32[2]\"]");
  const std::string page = html_view(graph, graph, notes);
  check_contains(page, R"("\u003c/script>\"\u001b[2J)");
  check_contains(page, "void main() {}");
}

}  // namespace
}  // namespace vkfuse
