#include "commands.hpp"
#include "graph/schema.hpp"
#include "kernels/catalog.hpp"

namespace vkfuse::app {
namespace {

const char* name_of(OpKind kind) {
  switch (kind) {
    case OpKind::elementwise: return "elementwise";
    case OpKind::view: return "view";
    case OpKind::anchor: return "anchor";
    case OpKind::composite: break;
  }
  return "composite";
}

}  // namespace

int ops_command(const Arguments& arguments, Console& console) {
  std::vector<Row> rows{{"op", "kind", "attributes", "runs on"}};
  std::vector<Json> listed;
  for (const Schema& schema : all_schemas()) {
    Names attrs;
    for (const AttrSchema& attr : schema.attrs) attrs.emplace_back(attr.name);
    const std::string placement = schema.kind == OpKind::composite ? "gpu, as simpler ops"
                                  : schema.infer                   ? placement_of(schema.name)
                                                                   : "host, between stages";
    rows.push_back({std::string(schema.name), name_of(schema.kind), abridge(attrs, 3), placement});
    listed.push_back(Json::object(
        {{"name", schema.name}, {"kind", name_of(schema.kind)}, {"attrs", attrs}, {"placement", placement}}));
  }
  if (arguments.json) {
    console.json({{"ops", listed}});
  } else {
    console.table(rows, "llll");
  }
  return kDone;
}

}  // namespace vkfuse::app
