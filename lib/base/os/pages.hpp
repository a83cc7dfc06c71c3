#pragma once

#include <cstddef>
#include <memory>

namespace vkfuse {

// Zeros that take up memory only once they are touched, so that a damaged header costs nothing. Throws if the
// machine could not hold them.
std::shared_ptr<std::byte> allocate_pages(size_t size);

}  // namespace vkfuse
