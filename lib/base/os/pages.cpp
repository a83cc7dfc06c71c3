#include "base/os/pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "base/error.hpp"

namespace vkfuse {

void prefer_huge_pages(void* memory, size_t size) {
  constexpr size_t kHugePage = 2 << 20;
  if (size >= 2 * kHugePage && std::align(kHugePage, kHugePage, memory, size))
    madvise(memory, size - size % kHugePage, MADV_HUGEPAGE);
}

std::shared_ptr<std::byte> allocate_pages(size_t size) {
  if (size == 0) return {};
  const auto memory =
      static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<size_t>(sysconf(_SC_PAGESIZE));
  if (size > memory) invalid("it needs {} bytes, more than this machine's memory", size);
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) throw std::bad_alloc();
  prefer_huge_pages(address, size);
  return {static_cast<std::byte*>(address), [size](std::byte* pages) { munmap(pages, size); }};
}

}  // namespace vkfuse
