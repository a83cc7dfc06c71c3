// The C API of vkfuse.h for C++17, with handles that free themselves and errors as exceptions.

#pragma once

#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "vkfuse/vkfuse.h"

namespace vkfuse {
// Keeps these classes apart from those of the same names inside the library.
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  Error(vkfuse_error_kind kind, const char* message) : std::runtime_error(message), kind_(kind) {}
  vkfuse_error_kind kind() const { return kind_; }

 private:
  vkfuse_error_kind kind_;
};

// Frees and throws the error, if there is one.
inline void check(vkfuse_error* error) {
  const std::unique_ptr<vkfuse_error, decltype(&vkfuse_error_free)> owned(error, vkfuse_error_free);
  if (error) throw Error(vkfuse_error_get_kind(error), vkfuse_error_get_message(error));
}

// The memory of a vector, an array or a span.
template <typename Container>
vkfuse_buffer buffer(Container&& values) {
  const void* data = std::data(values);
  return {const_cast<void*>(data), std::size(values) * sizeof(*std::data(values))};
}

// A view of `data`, which borrows its arguments.
inline vkfuse_tensor tensor(const char* name, const char* dtype, const std::vector<int64_t>& shape,
                            vkfuse_buffer data) {
  return {{name, dtype, shape.size(), shape.data(), data.bytes}, data.data};
}

class Device {
 public:
  explicit Device(const std::vector<vkfuse_option>& options = {}) {
    vkfuse_device* handle = nullptr;
    check(vkfuse_device_open(options.data(), options.size(), &handle));
    handle_.reset(handle);
  }

  std::string name() const { return vkfuse_device_name(handle_.get()); }
  uint64_t weight_bytes() const { return vkfuse_device_weight_bytes(handle_.get()); }

 private:
  friend class Model;
  std::unique_ptr<vkfuse_device, decltype(&vkfuse_device_free)> handle_{nullptr, vkfuse_device_free};
};

class Session {
 public:
  std::vector<vkfuse_tensor_info> inputs() const { return list(vkfuse_session_input); }
  std::vector<vkfuse_tensor_info> outputs() const { return list(vkfuse_session_output); }

  void run(const std::vector<vkfuse_buffer>& inputs, const std::vector<vkfuse_buffer>& outputs) {
    check(vkfuse_run(handle_.get(), inputs.data(), inputs.size(), outputs.data(), outputs.size()));
  }

  // The outputs hold until the next run.
  std::vector<vkfuse_tensor> infer(const std::vector<vkfuse_tensor>& inputs) {
    const vkfuse_tensor* outputs = nullptr;
    size_t count = 0;
    check(vkfuse_infer(handle_.get(), inputs.data(), inputs.size(), &outputs, &count));
    return {outputs, outputs + count};
  }
  std::vector<vkfuse_tensor> state() {
    const vkfuse_tensor* values = nullptr;
    size_t count = 0;
    check(vkfuse_session_state(handle_.get(), &values, &count));
    return {values, values + count};
  }
  void reset() { vkfuse_session_reset(handle_.get()); }
  size_t compilations() const { return vkfuse_session_compilations(handle_.get()); }

 private:
  friend class Model;
  explicit Session(vkfuse_session* handle) : handle_(handle, vkfuse_session_free) {}

  std::vector<vkfuse_tensor_info> list(decltype(&vkfuse_session_input) get) const {
    std::vector<vkfuse_tensor_info> infos;
    while (const vkfuse_tensor_info* info = get(handle_.get(), infos.size())) infos.push_back(*info);
    return infos;
  }

  std::unique_ptr<vkfuse_session, decltype(&vkfuse_session_free)> handle_;
};

class Model {
 public:
  explicit Model(const std::string& path) {
    vkfuse_model* handle = nullptr;
    check(vkfuse_model_load(path.c_str(), &handle));
    handle_.reset(handle);
  }

  Model& set_shape(const std::string& input, const std::vector<int64_t>& shape) {
    check(vkfuse_model_set_shape(handle_.get(), input.c_str(), shape.data(), shape.size()));
    return *this;
  }
  Model& set_constant(const std::string& input, vkfuse_buffer value) {
    check(vkfuse_model_set_constant(handle_.get(), input.c_str(), value));
    return *this;
  }
  Model& set_option(const std::string& key, const std::string& value) {
    check(vkfuse_model_set_option(handle_.get(), key.c_str(), value.c_str()));
    return *this;
  }

  Session compile() const {
    vkfuse_session* handle = nullptr;
    check(vkfuse_compile(handle_.get(), &handle));
    return Session(handle);
  }
  Session open(const Device* device = nullptr) const {
    vkfuse_session* handle = nullptr;
    check(vkfuse_session_open(handle_.get(), device ? device->handle_.get() : nullptr, &handle));
    return Session(handle);
  }

 private:
  std::unique_ptr<vkfuse_model, decltype(&vkfuse_model_free)> handle_{nullptr, vkfuse_model_free};
};

}  // namespace v1
}  // namespace vkfuse
