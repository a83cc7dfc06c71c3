#include "formats/json/graph_reader.hpp"
#include "formats/model_file.hpp"
#include "formats/onnx/import.hpp"
#include "formats/reading.hpp"

namespace vkfuse {
namespace {

// Content decides before the extension does, so that a pipe or a misnamed file is read too.
bool is_onnx(std::string_view bytes, const std::string& extension) {
  if (bytes.starts_with('\x08')) return true;  // the tag of ir_version, which writers put first
  constexpr std::string_view kSpacesAndMarks(" \t\r\n\0\xEF\xBB\xBF\xFE\xFF", 10);
  const size_t first = bytes.substr(0, 256).find_first_not_of(kSpacesAndMarks);
  if (extension == ".json" || (first != std::string::npos && (bytes[first] == '{' || bytes[first] == '/')))
    return false;
  if (extension == ".onnx") return true;
  invalid("not a model that vkfuse reads: give an ONNX file or a JSON graph");
}

}  // namespace

ModelFile parse_model(const FileBytes& file, const std::filesystem::path& path, const Names& cut_at) {
  reject_stand_in(file.text());
  if (is_onnx(file.text(), extension_of(path))) return onnx::import_model(file, path, cut_at);
  return read_json_model(decode_text(file.text()), path, cut_at);
}

ModelFile read_model(const std::filesystem::path& path, const Names& cut_at) {
  const FileBytes file = read_file(path);
  return within(path.string(), [&] { return parse_model(file, path, cut_at); });
}

Graph parse_json_graph(std::string_view text, const std::filesystem::path& folder) {
  return read_json_model(decode_text(text), folder / "graph.json", {}).graph;
}

}  // namespace vkfuse
