#pragma once

#include <cstddef>
#include <memory>

namespace vkfuse {

// Zeros that take up memory only once they are touched, so that a damaged header costs nothing. Throws if the
// machine could not hold them.
std::shared_ptr<std::byte> allocate_pages(size_t size);

// Asks for huge pages in a large block that is yet untouched. They make the first touch several times
// cheaper, and a device's copies steadier.
void prefer_huge_pages(void* memory, size_t size);

}  // namespace vkfuse
