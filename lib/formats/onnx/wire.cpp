#include "formats/onnx/wire.hpp"

#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"

namespace vkfuse::onnx {
namespace {

[[noreturn]] void damaged() {
  invalid("not a valid ONNX file: it is truncated or damaged, or holds something else");
}

Bytes take_bytes(Bytes& rest, uint64_t count) {
  if (count > rest.size()) damaged();
  const Bytes taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

uint64_t take_varint(Bytes& rest) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const uint64_t byte = static_cast<uint8_t>(take_bytes(rest, 1)[0]);
    value |= (byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
  damaged();
}

template <typename Real>
Real take_real(Bytes& rest) {
  Real value = 0;
  std::memcpy(&value, take_bytes(rest, sizeof value).data(), sizeof value);
  return value;
}

}  // namespace

bool Fields::next() {
  if (rest_.empty()) return false;
  const uint64_t tag = take_varint(rest_);
  if (tag < 8 || tag > UINT32_MAX) damaged();
  number_ = static_cast<uint32_t>(tag >> 3);
  type_ = static_cast<WireType>(tag & 7);
  Bytes after = rest_;
  uint64_t size = 0;
  switch (type_) {
    case WireType::varint:
      take_varint(after);
      size = rest_.size() - after.size();
      break;
    case WireType::fixed64: size = 8; break;
    case WireType::bytes: size = take_varint(rest_); break;
    case WireType::fixed32: size = 4; break;
    default: damaged();
  }
  payload_ = take_bytes(rest_, size);
  return true;
}

Bytes Fields::payload(WireType expected) const {
  if (type_ != expected) damaged();
  return payload_;
}

int64_t Fields::integer() const {
  Bytes rest = payload(WireType::varint);
  return static_cast<int64_t>(take_varint(rest));
}

double Fields::real() const {
  Bytes rest = payload(WireType::fixed32);
  return take_real<float>(rest);
}

std::string Fields::text() const { return to_utf8(bytes()); }

void Fields::append_integers(Ints& values) const {
  for (Bytes rest = items(WireType::varint); !rest.empty();)
    values.push_back(static_cast<int64_t>(take_varint(rest)));
}

void Fields::append_floats(std::vector<double>& values) const {
  for (Bytes rest = items(WireType::fixed32); !rest.empty();) values.push_back(take_real<float>(rest));
}

void Fields::append_doubles(std::vector<double>& values) const {
  for (Bytes rest = items(WireType::fixed64); !rest.empty();) values.push_back(take_real<double>(rest));
}

void Message::append_varint(uint64_t value) {
  for (; value >= 0x80; value >>= 7) encoded_ += static_cast<char>(value | 0x80);
  encoded_ += static_cast<char>(value);
}

void Message::append_tag(uint32_t number, WireType type) {
  append_varint(number << 3 | static_cast<uint32_t>(type));
}

Message& Message::integer(uint32_t number, int64_t value) {
  append_tag(number, WireType::varint);
  append_varint(static_cast<uint64_t>(value));
  return *this;
}

Message& Message::real(uint32_t number, float value) {
  append_tag(number, WireType::fixed32);
  encoded_.append(reinterpret_cast<const char*>(&value), sizeof value);
  return *this;
}

Message& Message::bytes(uint32_t number, Bytes value) {
  append_tag(number, WireType::bytes);
  append_varint(value.size());
  encoded_ += value;
  return *this;
}

}  // namespace vkfuse::onnx
