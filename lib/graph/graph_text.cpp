#include "graph/graph_text.hpp"

#include <algorithm>
#include <cctype>
#include <random>

#include "base/error.hpp"
#include "graph/schema.hpp"

namespace vkfuse {
namespace {

class GraphText {
 public:
  static Graph parse(std::string_view text) {
    GraphText parser(text);
    while (!parser.peek().empty()) parser.statement();
    sort_nodes(parser.graph_);
    return std::move(parser.graph_);
  }

 private:
  explicit GraphText(std::string_view text) : rest_(text) {}

  std::string_view peek() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \n;"), rest_.size()));
    return rest_.substr(0, std::max<size_t>(rest_.find_first_of(" \n;,=()[]{}"), 1));
  }
  std::string take() {
    std::string token(peek());
    if (token.empty()) invalid("the graph's text ends early");
    rest_.remove_prefix(token.size());
    return token;
  }
  bool accept(std::string_view token) { return peek() == token && !take().empty(); }

  // Up to and including `closing`.
  Names words(std::string_view closing) {
    Names found;
    for (; !accept(closing); accept(",")) found.push_back(take());
    return found;
  }
  Ints integers() {
    Ints values;
    for (const std::string& word : words("]")) values.push_back(std::stoll(word));
    return values;
  }

  void statement() {
    const Names names = words("=");
    for (const std::string& name : names) {
      if (name[0] == 'y') graph_.outputs.push_back(name);
    }
    if (!accept("input")) {
      value(take(), names);
      return;
    }
    const DType dtype = parse_dtype(take());
    accept("[");
    Input& input = graph_.inputs.emplace_back(Input{names[0], dtype});
    for (const std::string& word : words("]"))
      input.dims.push_back(std::isdigit(word[0]) != 0 ? Dim(std::stoll(word)) : Dim(word));
  }

  Tensor typed_constant(DType dtype) {
    Tensor tensor = random_tensor({dtype, integers()}, count_);
    if (!accept("{")) return tensor;
    const Names given = words("}");
    if (std::ssize(given) != tensor.count())
      invalid("{} has {} values", to_string(tensor.type()), given.size());
    for (int64_t i = 0; i < tensor.count(); ++i) {
      is_float(dtype) ? tensor.set_double(i, std::stod(given[i])) : tensor.set_int(i, std::stoll(given[i]));
    }
    return tensor;
  }

  Attr attribute(const Schema& schema, const std::string& key) {
    if (accept("[")) return integers();
    for (const AttrSchema& attr : schema.attrs) {
      if (attr.name == key && attr.type == AttrType::string) {
        std::string text = take();
        std::ranges::replace(text, '+', ',');
        return text;
      }
      if (attr.name == key && attr.type == AttrType::number) return std::stod(take());
    }
    return int64_t{std::stoll(take())};
  }

  void call(Node node) {
    for (; !accept(")"); accept(",")) {
      const std::string word = take();
      if (accept("=")) {
        node.attrs[word] = attribute(schema_of(node.op), word);
      } else {
        node.inputs.push_back(value(word, {"v" + std::to_string(++count_)}));
      }
    }
    graph_.nodes.push_back(std::move(node));
  }

  // Reads the expression that begins with `word`, and returns the name of its value: names[0], if it is new.
  std::string value(const std::string& word, const Names& names) {
    ++count_;
    if (word == "[") {
      graph_.constants[names[0]] = Tensor::list(integers());
    } else if (word[0] == '-' || std::isdigit(word[0]) != 0) {
      graph_.constants[names[0]] = Tensor::scalar(DType::float32, std::stod(word));
    } else if (accept("[")) {
      graph_.constants[names[0]] = typed_constant(parse_dtype(word));
    } else if (accept("(")) {
      call({.op = word, .outputs = names});
    } else {
      return word == "_" ? "" : word;
    }
    return names[0];
  }

  std::string_view rest_;
  Graph graph_;
  uint32_t count_ = 0;
};

}  // namespace

Tensor random_tensor(const TensorType& type, uint32_t seed) {
  std::mt19937 random(seed);
  Tensor tensor(type);
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const double unit = static_cast<double>(random()) * 0x1p-32;
    tensor.set_double(i, is_float(type.dtype)        ? 2 * unit - 1
                         : type.dtype == DType::int8 ? 255 * unit - 127.5
                                                     : 2 * unit);
  }
  return tensor;
}

Graph parse_graph_text(std::string_view text) { return GraphText::parse(text); }

}  // namespace vkfuse
