#include "formats/onnx/inliner.hpp"

#include <algorithm>
#include <tuple>

#include "base/text.hpp"
#include "formats/onnx/blockers.hpp"
#include "formats/onnx/expansion.hpp"
#include "formats/onnx/loops.hpp"
#include "formats/onnx/operators.hpp"
#include "formats/onnx/sequences.hpp"
#include "formats/reading.hpp"

namespace vkfuse::onnx {
namespace {

constexpr size_t kDeepestNesting = 64;
// Functions that call each other can describe more nodes than any memory holds.
constexpr size_t kInlineBudgetBytes = size_t{1} << 28;

// The names of the main graph, a branch, one trip of a loop or one call of a function.
struct Scope {
  const Scope* outer = nullptr;  // whose names a branch can read
  size_t depth = 0;
  std::string prefix;  // of its labels and new names
  int64_t opset = 0;
  const Attributes* arguments = nullptr;  // of the enclosing call
  std::unordered_map<std::string, std::string> names;

  Scope inner(std::string own_prefix) const {
    return {this, depth + 1, std::move(own_prefix), opset, arguments};
  }

  const std::string* find(const std::string& name) const {
    for (const Scope* scope = this; scope; scope = scope->outer) {
      if (const auto found = scope->names.find(name); found != scope->names.end()) return &found->second;
    }
    return nullptr;
  }

  std::string resolve(const std::string& name) const {
    if (const std::string* found = name.empty() ? &name : find(name)) return *found;
    if (depth > 0) invalid("nothing defines '{}' in '{}'", name, prefix);
    return name;  // sorting the graph reports it, with a suggestion
  }
};

int64_t standard_opset(const Opsets& opsets, int64_t fallback) {
  const auto found = opsets.find("");
  return found == opsets.end() ? fallback : found->second;
}

std::string label_of(const NodeProto& node) {
  return Node{.op = node.op_type, .outputs = node.outputs, .name = node.name}.label();
}

// The node in the draft's names, with references to the caller's attributes filled in.
NodeProto resolved(NodeProto node, const Scope& scope) {
  for (std::string& name : node.inputs) name = scope.resolve(name);
  for (std::string& name : node.outputs) name = scope.resolve(name);
  if (!node.name.empty()) node.name.insert(0, scope.prefix);
  for (auto attribute = node.attributes.begin(); attribute != node.attributes.end();) {
    const std::string reference = attribute->second.reference;
    if (reference.empty()) {
      ++attribute;
    } else if (scope.arguments && scope.arguments->contains(reference)) {
      (attribute++)->second = scope.arguments->at(reference);
    } else {
      attribute = node.attributes.erase(attribute);
    }
  }
  return node;
}

// Roughly the memory that inlining the node takes.
size_t cost_of(const NodeProto& node) {
  size_t bytes = 1024 + node.name.size() + node.encoded_bytes;
  for (const std::string& name : node.inputs) bytes += 64 + name.size();
  for (const std::string& name : node.outputs) bytes += 64 + name.size();
  for (const auto& named : node.attributes) {
    bytes += named.second.message.size() + std::visit(
                                               [](const auto& value) -> size_t {
                                                 if constexpr (requires { value.size(); })
                                                   return value.size() * sizeof(value[0]);
                                                 return 0;
                                               },
                                               named.second.value);
  }
  return bytes;
}

// Adds the values of `scope` that the node's subgraphs read.
void add_captures(const NodeProto& node, const Scope& scope, size_t depth, Names& captures) {
  if (depth > kDeepestNesting) invalid("subgraphs are nested more than {} deep", kDeepestNesting);
  for (const auto& named : node.attributes) {
    if (named.second.kind != AttributeProto::Kind::graph) continue;
    for (const NodeProto& inner : decode_graph(named.second.message).nodes) {
      for (const std::string& name : inner.inputs) {
        const std::string* outer = scope.find(name);
        if (outer && std::count(node.outputs.begin(), node.outputs.end(), *outer) == 0)
          captures.push_back(*outer);
      }
      add_captures(inner, scope, depth + 1, captures);
    }
  }
}

class Inliner {
 public:
  Inliner(const ModelProto& model, TensorReader& tensors, Draft& draft)
      : tensors_(&tensors), draft_(&draft), sequences_(draft) {
    for (const FunctionProto& function : model.functions) {
      functions_[{function.domain, function.name, function.overload}] = &function;
    }
  }

  void add_graph(const GraphProto& graph, const Scope& scope, const Properties& renamed = {}) {
    const auto name_of = [&](const std::string& name) {
      return renamed.contains(name) ? renamed.at(name) : scope.resolve(name);
    };
    for (const auto& tensor : graph.initializers) add_initializer(name_of(tensor.name), tensor);
    for (const auto& tensor : graph.sparse_initializers) add_initializer(name_of(tensor.values.name), tensor);
    for (const NodeProto& node : graph.nodes) add_node(resolved(node, scope), scope);
  }

 private:
  void define(const std::string& name, const SparseTensorProto& proto) {
    draft_->define_constant(name, tensors_->read(proto));
  }

  void define(const std::string& name, const TensorProto& proto) {
    draft_->define_constant(name, tensors_->read(proto));
    if (const auto packed = packed_type(proto.data_type)) draft_->note_packed(name, packed->bits);
  }

  template <typename Proto>
  void add_initializer(const std::string& name, const Proto& proto) {
    try {
      define(name, proto);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unsupported) throw error.within(fmt::format("initializer '{}'", name));
      draft_->graph().nodes.push_back(blocker("initializer", error.what(), "", {}, {name}));
    }
  }

  void add_node(const NodeProto& node, const Scope& scope) {
    if (scope.depth > 0) charge(cost_of(node));
    const auto function = functions_.find({node.domain, node.op_type, node.overload});
    if (function != functions_.end()) return add_call(node, *function->second, scope);
    if (node.domain.empty() && node.op_type == "If") return add_if(node, scope);
    if (node.domain.empty() && node.op_type == "Loop" && add_constant_loop(node, scope)) return;
    const size_t first_helper = draft_->graph().nodes.size();
    try {
      add_operator(node, scope);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unsupported)
        throw error.within(fmt::format("node '{}' ({})", label_of(node), node.op_type));
      Names inputs = node.inputs;
      add_captures(node, scope, scope.depth, inputs);
      draft_->graph().nodes.resize(first_helper);
      const std::string what = node.domain.empty() ? node.op_type : node.domain + "." + node.op_type;
      draft_->graph().nodes.push_back(
          blocker(what, error.what(), node.name, std::move(inputs), node.outputs));
    }
  }

  void add_operator(const NodeProto& proto, const Scope& scope) {
    const int64_t opset = scope.opset;
    if (opset < 1 && proto.domain.empty())
      invalid("the model imports no standard opset; is the file truncated?");
    if (opset > kNewestOpset)
      unsupported("opset {}, as the newest that vkfuse knows is {}", opset, kNewestOpset);
    const std::string op = proto.domain.empty() ? proto.op_type : proto.domain + "." + proto.op_type;
    if (op == "Constant") {
      if (proto.attributes.size() != 1 || proto.outputs.size() != 1)
        invalid("it needs one value and one output");
      const AttributeProto& value = proto.attributes.begin()->second;
      if (value.kind == AttributeProto::Kind::tensor)
        return define(proto.outputs[0], decode_tensor(value.message));
      return draft_->define_constant(proto.outputs[0], tensors_->read(value));
    }
    Node node{.op = op, .inputs = proto.inputs, .outputs = proto.outputs, .name = proto.name};
    draft_->begin_node(node.label());
    for (const auto& [key, attribute] : proto.attributes) {
      if (attribute.kind == AttributeProto::Kind::plain || attribute.kind == AttributeProto::Kind::strings) {
        node.attrs[key] = attribute.value;
      } else if (proto.op_type == "ConstantOfShape" && key == "value") {
        node.inputs.push_back(draft_->constant(tensors_->read(attribute)));
      } else {
        node.attrs[key] = "";  // no op takes such a value, so the node is refused whatever stands here
      }
    }
    if (is_among(op, {"Loop", "SequenceMap"}) || (op == "Scan" && opset > 8))
      return add_loop(proto, node, scope);
    if (expand_operator(*draft_, node)) return;
    if (!proto.domain.empty())
      unsupported("an operator outside the standard domain, which vkfuse's provider leaves to ONNX Runtime");
    if (!sequences_.resolve(node)) append_operator(*draft_, std::move(node), opset);
  }

  void add_loop(const NodeProto& proto, const Node& node, const Scope& outer) {
    const auto attribute = proto.attributes.find("body");
    if (attribute == proto.attributes.end() || attribute->second.kind != AttributeProto::Kind::graph)
      invalid("it has no body");
    const GraphProto body = decode_graph(attribute->second.message);
    append_loop(*draft_, node, body, [&](const Names& arguments) {
      if (arguments.size() != body.inputs.size())
        invalid("its body needs {} inputs, but has {}", arguments.size(), body.inputs.size());
      Scope scope = outer.inner(node.label() + "/");
      for (size_t i = 0; i < arguments.size(); ++i) scope.names[body.inputs[i].name] = arguments[i];
      Names results;
      for (const std::string& name : body.outputs) results.push_back(draft_->fresh_name(scope.prefix + name));
      add_body(body, std::move(scope), results);
      return results;
    });
  }

  // Adds a body whose results get the names `outputs`, where those are not empty.
  void add_body(const GraphProto& body, Scope scope, const Names& outputs) {
    if (scope.depth > kDeepestNesting) {
      invalid("functions or branches are nested more than {} deep; does a function call itself?",
              kDeepestNesting);
    }
    if (outputs.size() > body.outputs.size()) {
      invalid("'{}' needs {} results, but has {}", scope.prefix, outputs.size(), body.outputs.size());
    }
    Properties wanted;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!outputs[i].empty()) wanted.emplace(body.outputs[i], outputs[i]);
    }
    for (const std::string& name : defined_names(body)) {
      charge(scope.prefix.size() + name.size());
      scope.names[name] = wanted.contains(name) ? wanted[name] : draft_->fresh_name(scope.prefix + name);
    }
    add_graph(body, scope);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::string result = scope.resolve(body.outputs[i]);
      if (outputs[i].empty() || outputs[i] == result) continue;
      draft_->append({.op = "identity", .inputs = {result}, .outputs = {outputs[i]}});
    }
  }

  void add_call(const NodeProto& call, const FunctionProto& function, const Scope& caller) {
    if (call.inputs.size() > function.inputs.size()) {
      invalid("node '{}' ({}): the function takes {} inputs, not {}", label_of(call), call.op_type,
              function.inputs.size(), call.inputs.size());
    }
    Attributes arguments = call.attributes;
    arguments.insert(function.defaults.begin(), function.defaults.end());
    charge(256 * (arguments.size() + function.inputs.size() + function.body.outputs.size()));
    Scope scope{.depth = caller.depth + 1,
                .prefix = label_of(call) + "/",
                .opset = standard_opset(function.opsets, caller.opset),
                .arguments = &arguments};
    for (size_t i = 0; i < function.inputs.size(); ++i) {
      scope.names[function.inputs[i]] = i < call.inputs.size() ? call.inputs[i] : "";
    }
    add_body(function.body, std::move(scope), call.outputs);
  }

  void add_branch(const NodeProto& node, const std::string& key, const Scope& outer, const Names& outputs) {
    const auto branch = node.attributes.find(key);
    if (branch == node.attributes.end() || branch->second.kind != AttributeProto::Kind::graph) {
      invalid("node '{}' (If): it has no {}", label_of(node), key);
    }
    add_body(decode_graph(branch->second.message), outer.inner(label_of(node) + "/"), outputs);
  }

  void add_if(const NodeProto& node, const Scope& scope) {
    if (node.inputs.size() != 1 || node.inputs[0].empty())
      invalid("node '{}' (If): it needs one condition", label_of(node));
    if (const Tensor* condition = draft_->graph().constant(node.inputs[0]);
        condition && condition->count() == 1) {
      return add_branch(node, condition->get_int(0) != 0 ? "then_branch" : "else_branch", scope,
                        node.outputs);
    }
    Node choice{.op = "if", .inputs = node.inputs, .outputs = node.outputs, .name = node.name};
    for (const char* key : {"then_branch", "else_branch"}) {
      Names results;
      for (const std::string& output : node.outputs)
        results.push_back(draft_->fresh_name(output + "." + key));
      add_branch(node, key, scope, results);
      choice.inputs.insert(choice.inputs.end(), results.begin(), results.end());
    }
    draft_->graph().nodes.push_back(std::move(choice));
  }

  // Unrolls a counted loop that reads only constants, as PyTorch writes to build the indices of a strided
  // view. Returns whether it was one.
  bool add_constant_loop(const NodeProto& node, const Scope& outer) {
    constexpr int64_t kMostTrips = 64;
    constexpr size_t kCarried = 2;  // the first such input, after the count and the condition
    const auto attribute = node.attributes.find("body");
    if (attribute == node.attributes.end() || attribute->second.kind != AttributeProto::Kind::graph ||
        node.inputs.size() != kCarried + node.outputs.size() || !node.inputs[1].empty()) {
      return false;
    }
    const Tensor* count = draft_->graph().constant(node.inputs[0]);
    const int64_t trips = count && count->count() == 1 ? count->get_int(0) : 0;
    Names carried(node.inputs.begin() + kCarried, node.inputs.end());
    Names read = carried;
    add_captures(node, outer, outer.depth, read);
    const auto is_fixed = [&](const auto& name) {
      return draft_->is_fixed(name) || sequences_.is_known(name);
    };
    const GraphProto body = decode_graph(attribute->second.message);
    if (trips < 1 || trips > kMostTrips || body.inputs.size() != node.inputs.size() ||
        !std::all_of(read.begin(), read.end(), is_fixed)) {
      return false;
    }
    for (int64_t trip = 0; trip < trips; ++trip) {
      charge(cost_of(node));
      Scope scope = outer.inner(fmt::format("{}/{}/", label_of(node), trip));
      draft_->begin_node(label_of(node));
      scope.names[body.inputs[0].name] = draft_->constant(Tensor::list({trip}).reshaped({}));
      scope.names[body.inputs[1].name] = draft_->constant(Tensor::scalar(DType::boolean, 1));
      Names results{""};
      for (size_t i = 0; i < carried.size(); ++i) {
        scope.names[body.inputs[kCarried + i].name] = carried[i];
        carried[i] = trip + 1 == trips ? node.outputs[i] : draft_->fresh_name(scope.prefix + node.outputs[i]);
        results.push_back(carried[i]);
      }
      add_body(body, std::move(scope), results);
    }
    return true;
  }

  void charge(size_t bytes) {
    spent_ += bytes;
    if (spent_ > kInlineBudgetBytes)
      invalid("its functions and loops expand to more than {} MiB of nodes", kInlineBudgetBytes >> 20U);
  }

  TensorReader* tensors_;
  Draft* draft_;
  Sequences sequences_;
  std::map<std::tuple<std::string, std::string, std::string>, const FunctionProto*> functions_;
  size_t spent_ = 0;
};

}  // namespace

Names defined_names(const GraphProto& graph) {
  Names names;
  for (const auto& tensor : graph.initializers) names.push_back(tensor.name);
  for (const auto& tensor : graph.sparse_initializers) names.push_back(tensor.values.name);
  for (const NodeProto& node : graph.nodes)
    names.insert(names.end(), node.outputs.begin(), node.outputs.end());
  std::erase(names, "");
  return names;
}

void inline_graph(const ModelProto& model, const GraphProto& main, const Properties& renamed,
                  TensorReader& tensors, Draft& draft) {
  // Before IR version 3 there was only opset 1.
  Scope scope{.opset = standard_opset(model.opsets, model.ir_version < 3 ? 1 : 0)};
  for (const std::string& name : defined_names(main)) scope.names[name] = name;
  for (const ValueInfoProto& input : main.inputs) scope.names[input.name] = input.name;
  Inliner(model, tensors, draft).add_graph(main, scope, renamed);
}

}  // namespace vkfuse::onnx
