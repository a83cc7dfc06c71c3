#pragma once

#include <algorithm>
#include <functional>
#include <list>
#include <map>

#include "base/tensor.hpp"
#include "executable/executable.hpp"
#include "vulkan/buffer.hpp"

namespace vkfuse {

// For each transfer that the device makes itself, where the tensor lies.
using Routes = std::vector<std::pair<const Transfer*, vulkan::Range>>;

inline const vulkan::Range* route_of(const Routes& routes, const Transfer& transfer) {
  const auto found = std::ranges::find(routes, &transfer, &Routes::value_type::first);
  return found == routes.end() ? nullptr : &found->second;
}

// Lets the device copy straight to and from the tensors of the host. An import costs more than a copy, so it
// waits until a tensor has come back. It must keep that tensor alive, and so takes none that is borrowed.
class Imports {
 public:
  explicit Imports(const vulkan::Device& device) : device_(&device) {}

  // Notes that the transfer is of this tensor now, and adds its route if it has one. Calls `before_dropping`
  // if an import must give way.
  void route(const Transfer& transfer, const Tensor& tensor, Routes& routes,
             const std::function<void()>& before_dropping);

 private:
  struct Seen {
    Tensor tensor;
    size_t times = 0;
    std::optional<vulkan::Buffer> buffer;
  };
  struct History {
    std::list<Seen> recent;  // the latest first
    size_t patience = 3;
  };

  const vulkan::Device* device_;
  std::map<const Transfer*, History> histories_;
};

}  // namespace vkfuse
