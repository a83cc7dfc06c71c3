#include "provider/provider.hpp"

#include "base/wording.hpp"
#include "formats/json/value.hpp"
#include "provider/claims.hpp"
#include "provider/piece.hpp"
#include "session/binding.hpp"
#include "session/shared_target.hpp"

namespace vkfuse::provider {
namespace {

// A list is JSON, or has commas. A switch may be written as Python or JSON does.
Names values_in(const OptionRow& row, std::string text) {
  if (text.empty()) return {};
  if (row.kind == OptionKind::flag && is_among(to_lower(text), {"true", "false"}))
    return {to_lower(text) == "true" ? "1" : "0"};
  if (row.kind != OptionKind::list) return {text};
  if (text.starts_with('[')) return JsonValue::parse(text).strings();
  std::ranges::replace(text, ',', '\n');
  return split_lines(text);
}

Options options_in(const OrtSessionOptions& session) {
  OrtKeyValuePairs* entries = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(&session, &entries));
  const std::string prefix = fmt::format("ep.{}.", to_lower(kName));
  Options options;
  for (const auto& [key, text] : Ort::KeyValuePairs(entries).GetKeyValuePairs()) {
    if (!key.starts_with(prefix)) continue;
    const OptionRow& row = option_row(key.substr(prefix.size()));
    if (row.name.starts_with("carry") && !text.empty())
      fail(ErrorKind::usage, "ONNX Runtime hands back every output, so {} needs a vkfuse.Session",
           option_key(row.name));
    for (const std::string& value : values_in(row, text)) options.set(row.name, value);
  }
  return options;
}

struct Computation : OrtNodeComputeInfo {
  Computation(const Setting& setting, const Ort::ConstGraph& graph, const Ort::ConstNode& fused)
      : OrtNodeComputeInfo{}, piece(setting, graph, fused) {
    ort_version_supported = kOrtApiVersion;
    CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state) -> OrtStatus* {
      *state = nullptr;
      return nullptr;
    };
    Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
      return as_status([&] { static_cast<Computation*>(self)->piece.run(Ort::KernelContext(context)); });
    };
    ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  }

  Piece piece;
};

class Provider : public OrtEp {
 public:
  Provider(const Options& options, const OrtLogger* logger)
      : OrtEp{}, setting_{options, shared_target(options), logger} {
    const Gpu* gpu = setting_.target->gpu();
    if (gpu && gpu->info().capabilities.software && !options.has("device"))
      log(logger, ORT_LOGGING_LEVEL_INFO, "found no GPU, so using the software device " + gpu->info().name);
    ort_version_supported = kOrtApiVersion;
    GetName = [](const OrtEp*) noexcept { return kName; };
    GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* support) noexcept {
      return as_status([&] { static_cast<Provider*>(self)->answer(Ort::ConstGraph(graph), support); });
    };
    Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused, size_t count,
                 OrtNodeComputeInfo** made, OrtNode**) noexcept {
      return as_status([&] {
        for (size_t i = 0; i < count; ++i)
          made[i] =
              static_cast<Provider*>(self)->compile(Ort::ConstGraph(graphs[i]), Ort::ConstNode(fused[i]));
      });
    };
    ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo**, size_t) noexcept {};
  }

  const Target& target() const { return *setting_.target; }

 private:
  // ONNX Runtime only logs an error at this point, and then runs all on the CPU. So any node is claimed, for
  // the error to come from compiling it.
  void answer(const Ort::ConstGraph& graph, OrtEpGraphSupportInfo* support) {
    std::vector<std::vector<const OrtNode*>> pieces;
    try {
      pieces = claim(graph);
    } catch (const Error&) {
      failure_ = std::current_exception();
      for (const Ort::ConstNode& node : graph.GetNodes()) {
        if (node.GetEpName().empty()) pieces = {{node}};
      }
    }
    const OrtNodeFusionOptions fusion{.ort_version_supported = kOrtApiVersion,
                                      .drop_constant_initializers = true};
    for (const std::vector<const OrtNode*>& nodes : pieces)
      Ort::ThrowOnError(
          Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(support, nodes.data(), nodes.size(), &fusion));
  }

  std::vector<std::vector<const OrtNode*>> claim(const Ort::ConstGraph& graph) {
    Claims claims = claims_on(graph);
    if (!graph.GetParentNode()) apply_options_to(graph, claims);
    if (setting_.options.has("require-gpu") && !claims.left.empty())
      unsupported("the GPU is required, but these would run on the CPU: {}", abridge(claims.left, 5));
    for (const std::string& line : claims.left)
      log(setting_.logger, ORT_LOGGING_LEVEL_VERBOSE, "leaving " + line);
    log(setting_.logger, ORT_LOGGING_LEVEL_INFO,
        fmt::format("claiming {}, and leaving {}", count_of(claims.pieces.size(), "piece"),
                    count_of(claims.left.size(), "node")));
    return std::move(claims.pieces);
  }

  // Checks the names in the options against the whole model, as no piece can.
  void apply_options_to(const Ort::ConstGraph& graph, Claims& claims) {
    Graph& outline = claims.outline;
    for (const Ort::ConstValueInfo& input : graph.GetInputs()) {
      try {
        outline.inputs.push_back(declaration_of(input));
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): no piece reads it
      }
    }
    Options shapes;
    for (const std::string& shape : setting_.options.list("shape")) shapes.set("shape", shape);
    apply_options(outline, claims.hides_nodes ? shapes : setting_.options);
    for (const Input& input : outline.inputs) {
      // An input of no declared rank looks like a scalar.
      if (is_open(input) || input.dims.empty()) continue;
      Shape shape;
      for (const Dim& dim : input.dims) shape.push_back(std::get<int64_t>(dim));
      setting_.fixed_shapes[input.name] = shape;
    }
  }

  Computation* compile(const Ort::ConstGraph& graph, const Ort::ConstNode& fused) {
    if (failure_) std::rethrow_exception(failure_);
    return &computations_.emplace_back(setting_, graph, fused);
  }

  Setting setting_;
  std::exception_ptr failure_;
  std::list<Computation> computations_;
};

}  // namespace

OrtEp* make_provider(const OrtSessionOptions& options, const OrtLogger* logger) {
  return new Provider(options_in(options), logger);
}

void free_provider(OrtEp* provider) {
  if (auto* own = static_cast<Provider*>(provider); own && !own->target().is_inherited()) delete own;
}

}  // namespace vkfuse::provider
