#include "reports/devices.hpp"

#include "base/error.hpp"

namespace vkfuse {
namespace {

constexpr const char* kInterpreter = "reference interpreter";

Json::Fields fields_of(const DeviceInfo& device) {
  const Capabilities& can = device.capabilities;
  return {{"name", device.name},
          {"type", device.type},
          {"driver", device.driver},
          {"api", device.api},
          {"family", can.machine().name},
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
          {"matrix_note", device.matrix_note},
          {"turned_off", Names(can.faulty.begin(), can.faulty.end())}};
}

}  // namespace

std::string describe_device(const Target& target) {
  const Gpu* gpu = target.gpu();
  return gpu ? fmt::format("{} ({})", gpu->info().name, gpu->info().type) : kInterpreter;
}

Json device_json(const Target& target) {
  const Gpu* gpu = target.gpu();
  return Json::object(
      {{"name", gpu ? gpu->info().name : kInterpreter}, {"type", gpu ? gpu->info().type : "cpu"}});
}

Json capabilities_json(const DeviceInfo& device) { return Json::object(fields_of(device)); }

Json devices_json(const std::vector<DeviceInfo>& devices) {
  std::vector<Json> listed;
  for (size_t i = 0; i < devices.size(); ++i) {
    Json::Fields fields = fields_of(devices[i]);
    fields.insert(fields.begin(), {{"index", i}, {"default", i == 0}});
    listed.push_back(Json::object(fields));
  }
  return listed;
}

}  // namespace vkfuse
