#include "session/batches.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"

namespace vkfuse {

Tensors Batching::join(const std::vector<Tensors>& items) const {
  Tensors joined = items.front();
  for (const std::string& name : inputs) {
    TensorType type = joined.at(name).type();
    type.shape.at(0) *= rows;
    Tensor& all = joined[name] = Tensor(type);
    for (int64_t row = 0; row < rows; ++row) {
      const std::span<const std::byte> bytes = items[std::min(row, std::ssize(items) - 1)].at(name).bytes();
      std::copy(bytes.begin(), bytes.end(), all.writable_bytes().data() + row * bytes.size());
    }
  }
  return joined;
}

Tensors Batching::part(const Tensors& outputs, int64_t row) const {
  Tensors parts;
  for (const auto& [name, all] : outputs) {
    TensorType type = all.type();
    if (type.rank() == 0 || type.shape[0] % rows != 0)
      fail(ErrorKind::usage, "output '{}' is {}, which does not have a row for each of {} files", name,
           to_string(type), rows);
    type.shape[0] /= rows;
    parts.emplace(name, Tensor(type, std::make_shared<Tensor>(all),
                               all.bytes().subspan(row * type.bytes(), type.bytes())));
  }
  return parts;
}

bool Batching::keeps_rows_apart(Session& session, const Tensors& joined) const {
  const Tensors outputs = session.run(joined);
  return std::ranges::all_of(std::array{int64_t{0}, rows - 1}, [&](int64_t kept) {
    Tensors spoiled = joined;
    for (const std::string& name : inputs) {
      const Tensor& given = joined.at(name);
      Tensor& other = spoiled[name] = Tensor(given.type());
      std::copy(given.bytes().begin(), given.bytes().end(), other.writable_bytes().begin());
      for (int64_t i = 0, count = given.count(); i < count; ++i) {
        if (i / (count / rows) != kept)
          other.set_double(i, is_float(given.dtype()) ? NAN : given.get_int(i) == 0 ? 1 : 0);
      }
    }
    return part(session.run(spoiled), kept) == part(outputs, kept);
  });
}

}  // namespace vkfuse
