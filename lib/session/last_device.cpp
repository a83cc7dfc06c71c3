#include "session/last_device.hpp"

#include <algorithm>

namespace vkfuse {
namespace {

std::string key_for_choice(const std::string& choice) { return "last device 4 " + choice; }

template <typename Info, typename Visit>
void visit_fields(Info& device, auto& fragments, const Visit& visit) {
  auto& can = device.capabilities;
  const auto visit_all = [&](auto&... fields) { (visit(fields), ...); };
  visit_all(device.id, can.name, can.shared_bytes, can.max_invocations, can.max_groups, can.max_bindings,
            can.offset_alignment, can.max_buffer_bytes, can.max_accesses, can.software, can.compute_units,
            can.subgroup_size, can.subgroup_shuffle, can.preserves_nan, can.half_rounding, can.family,
            can.max_addressed_bytes, can.addresses);
  for (auto& fragment : fragments)
    visit_all(fragment.m, fragment.n, fragment.k, fragment.held[0], fragment.held[1], fragment.held[2]);
}

std::string encoded(const DeviceInfo& device) {
  std::string bytes;
  const auto put = [&](const auto* items, size_t count) {
    bytes.append(reinterpret_cast<const char*>(items), count * sizeof(*items));
  };
  const std::array fragments{device.capabilities.matrix.value_or(Fragment{}),
                             device.capabilities.byte_matrix.value_or(Fragment{})};
  visit_fields(device, fragments, [&](const auto& field) {
    if constexpr (requires { field.size(); }) {
      const size_t count = field.size();
      put(&count, 1);
      put(field.data(), count);
    } else {
      put(&field, 1);
    }
  });
  return bytes;
}

}  // namespace

// The cache checks that an entry is as it was written.
std::optional<DeviceInfo> recall_device(const DiskCache& cache, const std::string& choice) {
  const std::optional<std::string> bytes = cache.find(key_for_choice(choice));
  if (!bytes) return std::nullopt;
  std::string_view rest = *bytes;
  const auto take = [&](auto* items, size_t count) {
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(items), count * sizeof(*items)));
  };
  DeviceInfo device;
  std::array<Fragment, 2> fragments;
  visit_fields(device, fragments, [&](auto& field) {
    if constexpr (requires { field.size(); }) {
      size_t count = 0;
      take(&count, 1);
      field.resize(std::min(count, rest.size()));
      take(field.data(), field.size());
    } else {
      take(&field, 1);
    }
  });
  if (fragments[0].m > 0) device.capabilities.matrix = fragments[0];
  if (fragments[1].m > 0) device.capabilities.byte_matrix = fragments[1];
  return device;
}

void remember_device(const DiskCache& cache, const std::string& choice, const DeviceInfo& device) {
  const std::string bytes = encoded(device);
  if (cache.find(key_for_choice(choice)) != bytes) cache.store(key_for_choice(choice), bytes);
}

}  // namespace vkfuse
