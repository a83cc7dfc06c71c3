#include "formats/safetensors.hpp"

#include <algorithm>
#include <array>

#include "base/json.hpp"
#include "formats/json/value.hpp"
#include "formats/reading.hpp"

namespace vkfuse {
namespace {

constexpr size_t kLengthBytes = 8;
constexpr uint64_t kLargestHeader = 100'000'000;  // the format's own limit

void read_entry(const std::string& name, const JsonValue& entry, const FileBytes& file, std::string_view data,
                Safetensors& result) {
  const Ints offsets = entry.at("data_offsets").integers();
  if (offsets.size() != 2 || offsets[0] < 0 || offsets[1] < offsets[0]) {
    invalid("data_offsets {} is not a range", to_string(offsets));
  }
  if (static_cast<uint64_t>(offsets[1]) > data.size()) {
    invalid("its offsets {} lie outside the file's {} bytes of data; is the file truncated?",
            to_string(offsets), data.size());
  }
  const std::string type = entry.at("dtype").string();
  const auto* known = std::ranges::find(kDTypes, type, &DTypeRow::safetensors);
  if (known == kDTypes.end()) {
    result.foreign[name] = type;
    return;
  }
  result.tensors[name] = borrow_tensor({known->dtype, entry.at("shape").integers()}, file,
                                       data.substr(offsets[0], offsets[1] - offsets[0]));
}

}  // namespace

Safetensors parse_safetensors(const FileBytes& file) {
  const std::string_view bytes = file.text();
  const uint64_t length = decode_unsigned(bytes.substr(0, kLengthBytes));
  if (bytes.size() < kLengthBytes || length > std::min(kLargestHeader, bytes.size() - kLengthBytes)) {
    reject_stand_in(bytes);
    invalid("not a safetensors file, or a truncated one: its header of {} bytes does not fit", length);
  }
  Safetensors result;
  const JsonValue header =
      within("its header", [&] { return JsonValue::parse(bytes.substr(kLengthBytes, length)); });
  for (const auto& member : header.members()) {
    if (member.first == kSafetensorsMetadata) {
      result.written_by_vkfuse = member.second.is_object() && member.second.find("vkfuse");
      continue;
    }
    within(fmt::format("tensor '{}'", member.first), [&] {
      read_entry(member.first, member.second, file, bytes.substr(kLengthBytes + length), result);
    });
  }
  return result;
}

void write_safetensors(const Tensors& tensors, AtomicFile& file) {
  // The format allows no gaps, so only putting the widest types first keeps every tensor aligned.
  std::vector<const Tensors::value_type*> order;
  for (const auto& named : tensors) order.push_back(&named);
  std::stable_sort(order.begin(), order.end(), [](const auto* a, const auto* b) {
    return size_of(a->second.dtype()) > size_of(b->second.dtype());
  });
  Json::Fields entries{{std::string(kSafetensorsMetadata), Json::object({{"vkfuse", "1"}})}};
  int64_t offset = 0;
  for (const auto* named : order) {
    const Tensor& tensor = named->second;
    const int64_t end = offset + static_cast<int64_t>(tensor.bytes().size());
    entries.emplace_back(named->first, Json::object({{"dtype", row_of(tensor.dtype()).safetensors},
                                                     {"shape", tensor.shape()},
                                                     {"data_offsets", Ints{offset, end}}}));
    offset = end;
  }
  std::string header = Json::object(entries).text();
  header.resize(round_up(static_cast<int64_t>(header.size()), sizeof(double)), ' ');
  file.write(encode_little_endian(header.size(), kLengthBytes) + header);
  for (const auto* named : order) file.write(named->second.bytes());
}

}  // namespace vkfuse
