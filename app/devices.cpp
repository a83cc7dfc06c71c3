#include "reports/devices.hpp"
#include "base/text.hpp"
#include "commands.hpp"

namespace vkfuse::app {
namespace {

void print(size_t index, const DeviceInfo& device, Console& console) {
  const Capabilities& can = device.capabilities;
  const auto yes_no = [](bool has) { return has ? "yes" : "no"; };
  console.line("{}: {} ({}{})", index, device.name, device.type, index == 0 ? ", default" : "");
  console.table(
      {{"  driver", fmt::format("{}, Vulkan {}", device.driver, device.api)},
       {"  family", std::string(can.machine().name)},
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
       {"  timestamps", yes_no(device.timestamps)},
       {"  turned off", can.faulty.empty() ? "nothing"
                                           : join({can.faulty.begin(), can.faulty.end()}, ", ") +
                                                 ", which failed `vkfuse selftest`"}},
      "ll");
}

}  // namespace

int devices_command(const Arguments& arguments, Console& console) {
  const std::vector<DeviceInfo> devices = usable_devices(arguments.options);
  if (arguments.json) {
    console.json({{"devices", devices_json(devices)}});
    return kDone;
  }
  for (size_t i = 0; i < devices.size(); ++i) print(i, devices[i], console);
  console.line("cpu: the reference interpreter");
  return kDone;
}

}  // namespace vkfuse::app
