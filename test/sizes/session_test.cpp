#include "session/session.hpp"

#include "graph/graph_text.hpp"
#include "open_graph.hpp"
#include "reference/compare.hpp"
#include "session/binding.hpp"
#include "support/catch.hpp"

using namespace vkfuse;
using namespace vkfuse::test;

namespace {

const char* const kEncoder =
    "x = input float32[1,s,8]; h = mat_mul(x, float32[8,8]); y = mat_mul(softmax(mat_mul(h, transpose(x, "
    "perm=[0,2,1]))), h)";
// Its mask is as long as the cache and the new tokens.
const char* const kDecoder = R"(
    x = input float32[b,s,8]; mask = input float32[b,1,all]; past = input float32[b,old,8]; total = input float32[b,1,8];
    y_cache = concat(past, mat_mul(x, float32[8,8]), axis=1); y_total = add(total, reduce_sum(x, [1]));
    y = add(mat_mul(softmax(add(mat_mul(x, transpose(y_cache, perm=[0,2,1])), mask)), y_cache), y_total))";

const Target& device() {
  static const Target target({{"no-cache", "1"}});
  return target;
}

const Target& interpreter() {
  static const Target target({{"device", "cpu"}});
  return target;
}

Graph opened(const char* text, const Options& options = {}) {
  Graph graph = parse_graph_text(text);
  apply_options(graph, options);
  return graph;
}

void run_and_check(Session& session, const NamedSizes& sizes) {
  const Tensors inputs = inputs_at(session.graph(), sizes, 5);
  CHECK(compare(session.run(inputs), Session(interpreter(), session.graph()).run(inputs)).error < 1e-5);
}

}  // namespace

TEST_CASE("sixty lengths take a few compilations, and the first is for its own") {
  Session session(device(), opened(kEncoder));
  run_and_check(session, {{"s", 21}});
  CHECK(session.work({}).parts[0].model->graph().shape_of("x")[1] == 21);
  std::mt19937 random(1);
  for (int i = 0; i < 60; ++i) run_and_check(session, {{"s", 3 + random() % 126}});
  CHECK(session.compilations() <= 6);
  CHECK(session.pinned().empty());
}

TEST_CASE("nothing in a stated range waits for the compiler") {
  Session session(device(), opened(kEncoder, {{"shape", "s=1..100"}}));
  REQUIRE(session.prepare_ahead());
  const size_t at_start = session.compilations();
  for (const int64_t length : {1, 100, 17, 2, 65, 33}) {
    run_and_check(session, {{"s", length}});
    CHECK(session.work({}).parts[0].model->graph().shape_of("x")[1] <= std::max<int64_t>(2 * length, 16));
  }
  CHECK(session.compilations() == at_start);
  run_and_check(session, {{"s", 101}});
}

TEST_CASE("the rungs of a range end with it, only go down, and are close at the top of a picture's") {
  std::mt19937 random(2);
  for (int i = 0; i < 200; ++i) {
    const int64_t most = 2 + random() % 3000;
    const int64_t least = i % 2 == 0 ? 1 : 1 + static_cast<int64_t>(random()) % most;
    const std::string range = fmt::format("x={0}..{1}x{0}..{1}x3", least, most);
    INFO(range);
    const Graph graph = opened("x = input float32[h,w,3]; y = relu(x)", {{"shape", range}});
    const Tensor x({DType::float32, {least, least, 3}});
    const auto rungs = SizeHistory(graph).assume_ahead({{graph.inputs.data(), &x, &x.shape()}});
    REQUIRE(rungs.size() <= 10);
    REQUIRE(rungs.at(0).capacity == Ints{most, most});
    for (size_t n = 1; n < rungs.size(); ++n) {
      const int64_t side = rungs[n].capacity[1];
      const int64_t above = rungs[n - 1].capacity[1];
      REQUIRE((least <= side && side <= above));
      if (side >= 256 && 2 * side >= most) REQUIRE(above * above < 2.1 * side * side);
    }
  }
}

TEST_CASE("a capacity stays within what the model allows, and beyond that the error is the model's") {
  Session session(
      device(),
      opened("x = input float32[1,s,8]; y = add(x, slice(float32[21,8], [0], gather(shape(x), [1])))"));
  for (const int64_t length : {3, 18, 21, 19}) run_and_check(session, {{"s", length}});
  CHECK(session.compilations() == 2);
  CHECK_THROWS_WITH(session.run(inputs_at(session.graph(), {{"s", 22}}, 0)), mentions("[1,22,8]"));
}

TEST_CASE("a range may end just where the model does") {
  Session session(
      device(),
      opened("x = input float32[1,s,8]; y = add(x, slice(float32[21,8], [0], gather(shape(x), [1])))",
             {{"shape", "s=1..21"}}));
  session.prepare_ahead();
  for (const int64_t length : {21, 18, 1}) run_and_check(session, {{"s", length}});
  CHECK(session.compilations() == 2);
}

TEST_CASE("an index past the live size is an error, though there is room") {
  Session session(device(), opened("x = input float32[2,s]; at = input int64[1]; y = gather(x, at, axis=1)",
                                   {{"shape", "s=2..9"}}));
  const Tensor x = Tensor::from_doubles({DType::float32, {2, 3}}, {1, 2, 3, 4, 5, 6});
  CHECK(session.run({{"x", x}, {"at", Tensor::list({-1})}}).at("y").to_doubles() ==
        std::vector<double>{3, 6});
  CHECK_THROWS_WITH(session.run({{"x", x}, {"at", Tensor::list({3})}}), mentions("picks from 3 elements"));
}

TEST_CASE("a size that a node cannot leave open is pinned, and the others stay open") {
  Session session(device(), opened("x = input float32[1,s,t]; y = cum_sum(x, int64[]{2}, reverse=1)"));
  for (const auto& [s, t] : {std::pair(3, 7), {4, 5}, {9, 5}, {2, 5}})
    run_and_check(session, {{"s", s}, {"t", t}});
  CHECK(session.compilations() == 2);
  CHECK(session.pinned() == Names{"axis 2 of 'x', by node 'y' (cum_sum)"});
}

TEST_CASE("these operators pin no size") {
  const std::string nodes = GENERATE(
      "y = attention(q, k, k)", "y = attention(q, k, k, is_causal=1, softcap=1.5)",
      "y = attention(q, k, k, less(mask, 0.5), left_window_size=2, right_window_size=1)",
      "y = attention(q, k, k, slice(mask, [0], [-2], [-1]))",
      "y = attention(q, k, k, slice(mask, [0], [1], [-1]), scale=0.7)",
      "y = attention(q, k, k, _, _, _, add(reduce_max(ids, [1], keepdims=0), [3]), is_causal=1)",
      "y, y_keys, y_values = attention(x, x, x, _, k, k, q_num_heads=2, kv_num_heads=2, is_causal=1)",
      "y = rotary_embedding(q, float32[2,4], float32[2,4], ids)",
      "half = slice(x, [0], [2], [2]); y = rotary_embedding(x, half, half, num_heads=2, "
      "rotary_embedding_dim=4, interleaved=1)",
      "y = einsum(softmax(einsum(q, k, equation=bhsd+bgtd->bhgst)), k, equation=bhgst+bgtd->bsh)",
      "y = instance_normalization(q, float32[4], float32[4])",
      "y = group_normalization(q, float32[4], float32[4], num_groups=2)",
      "y = group_normalization(q, float32[2], float32[2], num_groups=2)",
      "y = scatter_nd(x, unsqueeze(ids, [2]), exp(gather(x, ids)))",
      "y = scatter_elements(x, unsqueeze(sub(ids, [1]), [2]), reduce_max(x, [2]), axis=1)",
      "y, y_places = top_k(x, [3])", "y = pad(q, [2,1,3,0], _, [2,3], mode=reflect)",
      "y = pad(q, concat(gather(shape(k), [2]), [1], axis=0), 0.5, [2])");
  INFO(nodes);
  const std::string text =
      "q = input float32[b,4,s,8]; k = input float32[b,2,t,8]; x = input float32[b,s,16]; "
      "mask = input float32[b,1,s,t]; ids = input int64[b,s];" +
      nodes;
  Session session(device(), opened(text.c_str()));
  for (const auto& [b, s, t] : {std::tuple(2, 5, 7), {3, 9, 6}, {4, 16, 16}, {3, 2, 11}, {4, 13, 5}})
    run_and_check(session, {{"b", b}, {"s", s}, {"t", t}});
  CHECK(session.pinned().empty());
  CHECK(session.compilations() == 2);
}

TEST_CASE("the infinity that masks a pool keeps nothing from halves") {
  const Options options{{"precision", "fp16"}, {"shape", "w=32..40"}};
  const char* const text = R"(x = input float32[1,16,8,w];
      y = conv(max_pool(conv(x, float32[16,16,1,1]), kernel_shape=[3,3], pads=[1,1,1,1]), float32[16,16,3,3]))";
  Session session(device(), opened(text, options), options);
  session.prepare_ahead();
  CHECK(session.work({}).parts[0].model->plan().steps().back()->inputs.at(0).layout.storage == Storage::f16);
}

TEST_CASE("carried values give what handing them back does") {
  const Options options{{"carry", "y_cache=past"}, {"carry", "y_total=total"}};
  Session session(device(), opened(kDecoder, options), options);
  Session by_hand(interpreter(), opened(kDecoder));
  const Tensors empty{{"past", Tensor({DType::float32, {2, 0, 8}})},
                      {"total", Tensor({DType::float32, {2, 1, 8}})}};
  Tensors state = empty;
  const auto step = [&](int64_t tokens) {
    const int64_t old = state.at("past").shape()[1];
    Tensors inputs{{"x", random_tensor({DType::float32, {2, tokens, 8}}, old)},
                   {"mask", random_tensor({DType::float32, {2, 1, old + tokens}}, 1)}};
    Tensors got;
    if (old % 50 == 7) session.run(inputs, got, Advance::no);
    session.run(inputs, got);
    inputs.merge(state);
    const Tensors want = by_hand.run(inputs);
    REQUIRE(got.size() == 1);
    REQUIRE(compare("y", got.at("y"), want.at("y")).error < 1e-5);
    state = {{"past", want.at("y_cache")}, {"total", want.at("y_total")}};
  };
  step(5);
  const Tensors prompt = session.state();
  for (int i = 0; i < 300; ++i) step(1);
  CHECK(session.compilations() == 3);
  CHECK(compare(session.state(), state).error < 1e-5);

  session.set_state(state = prompt);
  for (const int64_t tokens : {1, 1, 3, 1, 4}) step(tokens);
  const Tensors wrong{{"x", Tensor({DType::float32, {2, 1, 8}})},
                      {"mask", Tensor({DType::float32, {2, 1, 3}})}};
  CHECK_THROWS(session.run(wrong));
  step(1);
  session.reset();
  state = empty;
  for (const int64_t tokens : {5, 1, 1}) step(tokens);
}

TEST_CASE("a run that overflows is repeated on the same state") {
  const Options options{{"carry", "y_cache=past"}, {"precision", "fp16"}};
  const char* const text =
      R"(x = input float32[64,1,64]; past = input float32[64,old,64]; y_cache = concat(past, x, axis=1);
      y = reduce_sum(mat_mul(abs(mat_mul(y_cache, float32[64,64])), float32[64,16]), [1]))";
  Session session(device(), opened(text, options), options);
  Session exact(interpreter(), opened(text, options), options);
  for (const double size : {1.0, 1.0, 1.0, 3e4, 1.0}) {
    const Tensors inputs{{"x", Tensor::from_doubles({DType::float32, {64, 1, 64}}, std::vector(4096, size))}};
    CHECK(compare(session.run(inputs), exact.run(inputs)).error < 1e-2);
  }
  CHECK(!session.promoted().empty());
  CHECK(session.state() == exact.state());
}

TEST_CASE("a value that is carried first is kept") {
  const Options options{{"carry", "y_*=*"}, {"carry-first", "y_kept=kept"}};
  Session session(
      device(),
      opened("x = input float32[1]; kept = input float32[1]; y_kept = add(kept, x); y = mul(kept, 10)",
             options),
      options);
  std::vector<double> seen;
  for (const double x : {2, 3, 4})
    seen.push_back(
        session.run({{"x", Tensor::from_doubles({DType::float32, {1}}, {x})}}).at("y").get_double(0));
  CHECK(seen == std::vector<double>{0, 20, 20});
}

TEST_CASE("a picture whose channels are split and joined again takes no more kernels in a range") {
  const char* const text = R"(
      x = input float32[1,4,h,w]; a = conv(x, float32[32,4,1,1], float32[32]);
      low = slice(a, [0], [16], [1]); high = slice(a, [16], [32], [1]);
      y = conv(concat(low, high, conv(high, float32[16,16,3,3], pads=[1,1,1,1]), axis=1), float32[4,48,1,1]))";
  const Options range{{"shape", "x=1x4x9..16x9..16"}};
  Session session(device(), opened(text, range), range);
  run_and_check(session, {{"h", 11}, {"w", 13}});
  CHECK(session.work({}).parts[0].model->plan().dispatch_count() == 3);
}
