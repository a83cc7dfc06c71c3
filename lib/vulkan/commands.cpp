#include "vulkan/commands.hpp"

namespace vkfuse::vulkan {
namespace {

constexpr uint32_t kDescriptorsInPool = 512;

struct Scope {
  VkPipelineStageFlags stage;
  VkAccessFlags reads;
  VkAccessFlags writes;
};

Scope scope_of(Actor actor) {
  switch (actor) {
    case Actor::kernel:
      return {VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT, VK_ACCESS_SHADER_WRITE_BIT};
    case Actor::transfer:
      return {VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_READ_BIT, VK_ACCESS_TRANSFER_WRITE_BIT};
    case Actor::host: break;
  }
  return {VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT, VK_ACCESS_HOST_WRITE_BIT};
}

}  // namespace

Commands::Commands(Device& device, const std::string& name, uint32_t timestamps)
    : device_(&device), receipt_(device, sizeof(uint32_t), Memory::host, name + " receipt") {
  const DeviceFunctions& api = device.api();
  const VkFenceCreateInfo fence_info{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  fence_ = {device, api.vkCreateFence, api.vkDestroyFence, fence_info, "making a fence"};
  const VkCommandPoolCreateInfo pool_info{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .queueFamilyIndex = device.adapter().queue_family};
  pool_ = {device, api.vkCreateCommandPool, api.vkDestroyCommandPool, pool_info, "making a command pool"};
  begin();
  device.set_name(VK_OBJECT_TYPE_COMMAND_BUFFER, reinterpret_cast<uint64_t>(buffer_), name);

  if (timestamps == 0 || !device.info().timestamps) return;
  const VkQueryPoolCreateInfo query_info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                         .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                         .queryCount = timestamps};
  queries_ = {device, api.vkCreateQueryPool, api.vkDestroyQueryPool, query_info, "making timestamps"};
  api.vkCmdResetQueryPool(buffer_, queries_.get(), 0, timestamps);
}

void Commands::begin() {
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = pool_.get(),
                                         .commandBufferCount = 1};
  check(device_->api().vkAllocateCommandBuffers(device_->get(), &info, &buffer_), "making a command buffer");
  buffers_.push_back(buffer_);
  bound_ = VK_NULL_HANDLE;
  const VkCommandBufferBeginInfo start{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(device_->api().vkBeginCommandBuffer(buffer_, &start), "recording commands");
}

void Commands::make_room(double load) {
  const double before = std::exchange(load_, load_ + load);
  if (before == 0 || load_ <= 1) return;
  load_ = load;
  check(device_->api().vkEndCommandBuffer(buffer_), "recording commands");
  begin();
}

VkDescriptorSet Commands::make_set(const Pipeline& pipeline, const std::vector<Range>& bindings) {
  const DeviceFunctions& api = device_->api();
  const auto count = static_cast<uint32_t>(bindings.size());
  if (count > descriptors_left_) {
    descriptors_left_ = std::max(kDescriptorsInPool, count);
    const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, descriptors_left_};
    const VkDescriptorPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                          .maxSets = descriptors_left_,
                                          .poolSizeCount = 1,
                                          .pPoolSizes = &size};
    set_pools_.emplace_back(*device_, api.vkCreateDescriptorPool, api.vkDestroyDescriptorPool, info,
                            "making descriptors");
  }
  descriptors_left_ -= count;
  VkDescriptorSetLayout layout = pipeline.set_layout();
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = set_pools_.back().get(),
                                         .descriptorSetCount = 1,
                                         .pSetLayouts = &layout};
  VkDescriptorSet set = VK_NULL_HANDLE;
  check(api.vkAllocateDescriptorSets(device_->get(), &info, &set), "making descriptors");
  for (uint32_t i = 0; i < count; ++i) {
    const VkDescriptorBufferInfo range{bindings[i].buffer->get(), bindings[i].offset, bindings[i].bytes};
    const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                     .dstSet = set,
                                     .dstBinding = i,
                                     .descriptorCount = 1,
                                     .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                     .pBufferInfo = &range};
    api.vkUpdateDescriptorSets(device_->get(), 1, &write, 0, nullptr);
  }
  return set;
}

void Commands::dispatch(const Pipeline& pipeline, const std::vector<Range>& bindings,
                        const std::vector<uint32_t>& push_constants, const std::array<uint32_t, 3>& groups,
                        const std::string& label, const std::array<uint32_t, 3>& first_group) {
  const DeviceFunctions& api = device_->api();
  device_->begin_label(buffer_, label);
  if (std::exchange(bound_, pipeline.get()) != pipeline.get()) {
    api.vkCmdBindPipeline(buffer_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.get());
  }
  if (!bindings.empty()) {
    VkDescriptorSet set = make_set(pipeline, bindings);
    api.vkCmdBindDescriptorSets(buffer_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.layout(), 0, 1, &set, 0,
                                nullptr);
  }
  if (!push_constants.empty()) {
    api.vkCmdPushConstants(buffer_, pipeline.layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0,
                           static_cast<uint32_t>(push_constants.size() * sizeof(uint32_t)),
                           push_constants.data());
  }
  if (first_group == std::array<uint32_t, 3>{}) {
    api.vkCmdDispatch(buffer_, groups[0], groups[1], groups[2]);
  } else {
    api.vkCmdDispatchBase(buffer_, first_group[0], first_group[1], first_group[2], groups[0], groups[1],
                          groups[2]);
  }
  device_->end_label(buffer_);
}

void Commands::copy(const Range& from, const Range& to) {
  const VkBufferCopy region{from.offset, to.offset, from.bytes};
  if (from.bytes > 0)
    device_->api().vkCmdCopyBuffer(buffer_, from.buffer->get(), to.buffer->get(), 1, &region);
}

void Commands::fill(const Buffer& buffer, uint32_t word) {
  device_->api().vkCmdFillBuffer(buffer_, buffer.get(), 0, VK_WHOLE_SIZE, word);
}

void Commands::barrier(Actor earlier, Actor later) {
  const Scope from = scope_of(earlier);
  const Scope to = scope_of(later);
  const VkMemoryBarrier memory{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = from.writes,
                               .dstAccessMask = to.reads | to.writes};
  device_->api().vkCmdPipelineBarrier(buffer_, from.stage, to.stage, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

void Commands::timestamp() {
  if (!queries_.get()) return;
  device_->api().vkCmdWriteTimestamp(buffer_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries_.get(),
                                     timestamps_++);
}

void Commands::end() {
  device_->api().vkCmdPipelineBarrier(buffer_, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                                      VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, nullptr, 0, nullptr, 0, nullptr);
  fill(receipt_, ~0U);
  barrier(Actor::transfer, Actor::host);
  check(device_->api().vkEndCommandBuffer(buffer_), "recording commands");
}

void Commands::run(const std::function<void()>& meanwhile) {
  if (std::exchange(recording_, false)) end();
  std::byte& receipt = receipt_.mapped()[0];
  receipt = std::byte{0};
  receipt_.flush();
  device_->submit(buffers_, fence_.get());
  if (meanwhile) meanwhile();
  device_->wait(fence_.get());
  receipt_.invalidate();
  if (receipt == std::byte{0}) device_->check_work(VK_ERROR_DEVICE_LOST, "waiting for the device");
}

std::vector<double> Commands::intervals_ms() const {
  if (timestamps_ == 0 || recording_) return {};
  std::vector<uint64_t> ticks(timestamps_);
  check(device_->api().vkGetQueryPoolResults(device_->get(), queries_.get(), 0, timestamps_,
                                             ticks.size() * sizeof(uint64_t), ticks.data(), sizeof(uint64_t),
                                             VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
        "reading timestamps");
  const Adapter& adapter = device_->adapter();
  const uint64_t mask = ~uint64_t{0} >> (64 - adapter.timestamp_bits);  // the clock wraps
  std::vector<double> intervals(timestamps_ - 1);
  for (size_t i = 0; i < intervals.size(); ++i) {
    const auto elapsed = static_cast<double>((ticks[i + 1] - ticks[i]) & mask);
    intervals[i] = elapsed * adapter.properties.limits.timestampPeriod * 1e-6;
  }
  return intervals;
}

}  // namespace vkfuse::vulkan
