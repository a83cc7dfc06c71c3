#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/shape.hpp"

// Protocol buffers' wire format, with no schema. Unlike a generated parser, it leaves weights where they lie.

namespace vkfuse::onnx {

using Bytes = std::string_view;

enum class WireType { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };

// Walks the fields of one message. Each function throws `invalid` if the bytes are not what it expects.
class Fields {
 public:
  explicit Fields(Bytes bytes) : rest_(bytes) {}

  bool next();
  uint32_t number() const { return number_; }

  int64_t integer() const;
  double real() const;
  Bytes bytes() const { return payload(WireType::bytes); }
  std::string text() const;

  // A repeated field may be packed or not.
  void append_integers(Ints& values) const;
  void append_floats(std::vector<double>& values) const;
  void append_doubles(std::vector<double>& values) const;

 private:
  Bytes payload(WireType expected) const;
  Bytes items(WireType each) const { return type_ == WireType::bytes ? payload_ : payload(each); }

  Bytes rest_;
  uint32_t number_ = 0;
  WireType type_ = WireType::varint;
  Bytes payload_;
};

// Writes one.
class Message {
 public:
  Message& integer(uint32_t number, int64_t value);
  Message& real(uint32_t number, float value);
  Message& bytes(uint32_t number, Bytes value);
  Message& message(uint32_t number, const Message& value) { return bytes(number, value.encoded_); }

  std::string take() { return std::move(encoded_); }

 private:
  void append_varint(uint64_t value);
  void append_tag(uint32_t number, WireType type);

  std::string encoded_;
};

}  // namespace vkfuse::onnx
