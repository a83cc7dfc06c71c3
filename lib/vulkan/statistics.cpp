#include "vulkan/statistics.hpp"

#include <map>

namespace vkfuse::vulkan {
namespace {

using Counters = std::map<std::string, uint64_t, std::less<>>;

// Of the drivers in this order: RADV, AMD's own, ANV, Turnip, Honeykrisp, NVK and NVIDIA's own.
constexpr std::array kRegisterNames{"VGPRs",
                                    "resourceUsage.numUsedVgprs",
                                    "Max live registers",
                                    "Registers used",
                                    "GPRs",
                                    "Number of GPRs",
                                    "Register Count"};
// An array that is kept in memory counts too.
constexpr std::array kSpillNames{
    "Spilled VGPRs",    "Spilled SGPRs", "Scratch size",      "resourceUsage.scratchMemUsageInBytes",
    "Spills",           "Spill Count",   "STP Count",         "Scratch",
    "Spills to memory", "SLM size",      "Local Memory Size", "Stack Size"};

// The first that is not zero.
std::optional<uint64_t> counted(const Counters& counters, std::span<const char* const> names) {
  std::optional<uint64_t> count;
  for (const char* name : names) {
    const auto found = counters.find(name);
    if (found != counters.end() && count.value_or(0) == 0) count = found->second;
  }
  return count;
}

}  // namespace

Statistics statistics_of(const Device& device, VkPipeline pipeline) {
  if (!device.adapter().features.contains(Feature::statistics)) return {};
  const DeviceFunctions& api = device.api();
  const VkPipelineInfoKHR whole{.sType = VK_STRUCTURE_TYPE_PIPELINE_INFO_KHR, .pipeline = pipeline};
  uint32_t executables = 0;
  check(api.vkGetPipelineExecutablePropertiesKHR(device.get(), &whole, &executables, nullptr),
        "reading statistics");
  Counters counters;
  for (uint32_t i = 0; i < executables; ++i) {
    const VkPipelineExecutableInfoKHR part{
        .sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, .pipeline = pipeline, .executableIndex = i};
    const auto list = [&](uint32_t* count, auto items) {
      return api.vkGetPipelineExecutableStatisticsKHR(device.get(), &part, count, items);
    };
    for (const auto& item : enumerate<VkPipelineExecutableStatisticKHR>(
             "reading statistics", list, {VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR})) {
      if (item.format == VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_FLOAT64_KHR) continue;
      uint64_t& count = counters[&item.name[0]];
      count = std::max(count, item.value.u64 & UINT32_MAX);  // NVIDIA's driver sets higher bits
    }
  }
  return {counted(counters, kRegisterNames), counted(counters, kSpillNames)};
}

}  // namespace vkfuse::vulkan
