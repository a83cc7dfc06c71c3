#pragma once

#include <compare>
#include <span>
#include <string>
#include <string_view>

#include "base/tensor.hpp"

namespace vkfuse {

// A hash so long that it can stand for the content.
struct Digest {
  uint64_t high = 0;
  uint64_t low = 0;

  auto operator<=>(const Digest&) const = default;
};

Digest digest_of(std::span<const std::byte> bytes);
inline Digest digest_of(std::string_view text) { return digest_of(std::as_bytes(std::span(text))); }
// Of its type and its elements.
Digest digest_of(const Tensor& tensor);

// 32 hexadecimal digits.
std::string to_string(const Digest& digest);

}  // namespace vkfuse
