#include "commands.hpp"

namespace vkfuse::app {
namespace {

Json to_json(size_t index, const DeviceInfo& device) {
  const Capabilities& can = device.capabilities;
  return Json::object(
      {{"index", index},
       {"name", device.name},
       {"type", device.type},
       {"default", index == 0},
       {"driver", device.driver},
       {"api", device.api},
       {"memory_bytes", device.memory_bytes},
       {"compute_units", can.compute_units},
       {"shared_bytes", can.shared_bytes},
       {"max_invocations", can.max_invocations},
       {"max_bindings", can.max_bindings},
       {"max_buffer_bytes", can.max_buffer_bytes},
       {"subgroup_size", can.subgroup_size != 0 ? Json(can.subgroup_size) : Json()},
       {"subgroup_shuffle", can.subgroup_shuffle},
       {"preserves_nan", can.preserves_nan},
       {"timestamps", device.timestamps},
       {"matrix", can.matrix ? Json(Ints{can.matrix->m, can.matrix->n, can.matrix->k}) : Json()},
       {"matrix_note", device.matrix_note}});
}

void print(size_t index, const DeviceInfo& device, Console& console) {
  const Capabilities& can = device.capabilities;
  const auto yes_no = [](bool has) { return has ? "yes" : "no"; };
  console.line("{}: {} ({}{})", index, device.name, device.type, index == 0 ? ", default" : "");
  console.table(
      {{"  driver", fmt::format("{}, Vulkan {}", device.driver, device.api)},
       {"  memory", fmt::format("{}, buffers up to {}", format_bytes(device.memory_bytes),
                                format_bytes(can.max_buffer_bytes))},
       {"  compute",
        fmt::format("{}, workgroups of {} with {} KiB shared", count_of(can.compute_units, "unit"),
                    can.max_invocations, can.shared_bytes / 1024)},
       {"  subgroups", fmt::format("size {}, shuffle {}",
                                   can.subgroup_size != 0 ? std::to_string(can.subgroup_size) : "not fixed",
                                   yes_no(can.subgroup_shuffle))},
       {"  matrix kernels",
        can.matrix ? fmt::format("{}x{}x{} fragments, in fp16", can.matrix->m, can.matrix->n, can.matrix->k)
                   : "off: " + device.matrix_note},
       {"  float controls", can.preserves_nan ? "NaN and infinity hold in +, - and *" : "no"},
       {"  timestamps", yes_no(device.timestamps)}},
      "ll");
}

}  // namespace

int devices_command(const Arguments& arguments, Console& console) {
  const std::vector<DeviceInfo> devices = usable_devices();
  if (arguments.json) {
    std::vector<Json> listed;
    for (size_t i = 0; i < devices.size(); ++i) listed.push_back(to_json(i, devices[i]));
    console.json({{"devices", listed}});
    return kDone;
  }
  for (size_t i = 0; i < devices.size(); ++i) print(i, devices[i], console);
  console.line("cpu: the reference interpreter");
  return kDone;
}

}  // namespace vkfuse::app
