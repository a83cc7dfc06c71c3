#include "session/session.hpp"
#include "base/exceptions.hpp"
#include "device.hpp"
#include "errors.hpp"
#include "model.hpp"
#include "session/binding.hpp"

using namespace vkfuse;
using namespace vkfuse::api;

namespace {

vkfuse_tensor_info info_of(const std::string& name, const TensorType& type) {
  const bool open = std::ranges::count(type.shape, -1) > 0;
  return {name.c_str(), name_of(type.dtype).data(), type.rank(), type.shape.data(), open ? 0 : type.bytes()};
}

// Makes `tensor` a view of the caller's memory. It allocates nothing for the same memory as in the last run.
void borrow(const char* role, const std::string& name, DType dtype, std::span<const int64_t> shape,
            std::span<const std::byte> memory, Tensor& tensor) {
  if (tensor.bytes().data() == memory.data() && tensor.bytes().size() == memory.size() &&
      tensor.dtype() == dtype && std::ranges::equal(tensor.shape(), shape))
    return;
  const TensorType type{dtype, {shape.begin(), shape.end()}};
  if (memory.size() != type.bytes())
    fail(ErrorKind::usage, "{} '{}' is {}, {} bytes, but its buffer has {}", role, name, to_string(type),
         type.bytes(), memory.size());
  if (reinterpret_cast<uintptr_t>(memory.data()) % size_of(dtype) != 0)
    fail(ErrorKind::usage, "the buffer of {} '{}' is not aligned to {} bytes", role, name, size_of(dtype));
  tensor = Tensor(type, nullptr, memory);
}

std::span<const std::byte> memory_at(const void* data, size_t bytes) {
  return {static_cast<const std::byte*>(data), data ? bytes : 0};
}

// The inputs or the outputs of a session, and tensors that borrow the caller's memory for them.
class Ports {
 public:
  Ports(const char* role, std::vector<Port> ports) : role_(role), ports_(std::move(ports)) {
    for (const Port& port : ports_) infos_.push_back(info_of(port.name, port.type));
  }
  Ports(const char* role, const Names& names) : role_(role) {
    for (const std::string& name : names) ports_.push_back({name});
    for (const Port& port : ports_) infos_.push_back({port.name.c_str(), ""});
  }

  const vkfuse_tensor_info* info(size_t index) const {
    return index < infos_.size() ? &infos_[index] : nullptr;
  }

  Tensors& borrow_all(const vkfuse_buffer* buffers, size_t count) {
    if (count != ports_.size() || (count > 0 && buffers == nullptr)) {
      fail(ErrorKind::usage, "the model needs {} {} buffers, not {}", ports_.size(), role_,
           buffers ? count : 0);
    }
    for (size_t i = 0; i < count; ++i) {
      const auto& [name, type] = ports_[i];
      borrow(role_, name, type.dtype, type.shape, memory_at(buffers[i].data, buffers[i].bytes),
             tensors_[name]);
    }
    return tensors_;
  }

  // A graph may list one value as several outputs, and it was written to the last of their buffers.
  void copy_repeats(const vkfuse_buffer* buffers) const {
    for (size_t i = 0; i < ports_.size(); ++i) {
      const std::span<const std::byte> written = tensors_.at(ports_[i].name).bytes();
      auto* destination = static_cast<std::byte*>(buffers[i].data);
      if (written.data() != destination) std::copy(written.begin(), written.end(), destination);
    }
  }

 private:
  const char* role_;
  std::vector<Port> ports_;
  std::vector<vkfuse_tensor_info> infos_;
  Tensors tensors_;
};

std::vector<Port> declared_inputs(const Graph& graph) {
  std::vector<Port> ports;
  for (const Input& input : graph.inputs) {
    ports.push_back({input.name, {input.dtype, input.has_rank ? Shape() : Shape{-1}}});
    for (const Dim& dim : input.dims)
      ports.back().type.shape.push_back(is_open(dim) ? -1 : std::get<int64_t>(dim));
  }
  return ports;
}

std::shared_ptr<const Target> target_for(const vkfuse_model& model, const vkfuse_device* device) {
  if (device == nullptr) return std::make_shared<const Target>(model.options);
  for (const OptionRow& row : option_table()) {
    if (is_of_device(row) && model.options.has(row.name))
      fail(ErrorKind::usage, "the device is shared, so give '{}' to it and not to the model", row.name);
  }
  if (Gpu* gpu = device->target->gpu()) gpu->device().check_process();
  return device->target;
}

}  // namespace

struct vkfuse_session {
  vkfuse_session(const vkfuse_model& model, const vkfuse_device* device, bool must_be_fixed)
      : path(model.path),
        target(target_for(model, device)),
        session(*target, model.open_graph(), model.options),
        is_fixed(!session.is_scripted() &&
                 (must_be_fixed || std::ranges::none_of(session.graph().inputs,
                                                        [&](const Input& input) {
                                                          return input.is_carried ||
                                                                 session.may_vary(input.name);
                                                        }))),
        inputs("input", is_fixed ? session.prepare({})->runner().executable().inputs
                                 : declared_inputs(session.graph())),
        outputs(is_fixed ? Ports("output", session.output_types())
                         : Ports("output", session.output_names())) {
    if (is_fixed && std::ranges::any_of(session.graph().inputs, &Input::is_carried))
      fail(ErrorKind::usage, "a session that carries values comes from vkfuse_session_open");
    if (must_be_fixed && !is_fixed)
      unsupported("the data decides this model's sizes, so its session comes from vkfuse_session_open");
    if (!is_fixed) session.prepare_ahead();
    target->gpu();
  }

  void infer(std::span<const vkfuse_tensor> tensors) {
    std::erase_if(given, [&](const auto& old) {
      return std::ranges::none_of(tensors, [&](const vkfuse_tensor& tensor) {
        return tensor.info.name && old.first == tensor.info.name;
      });
    });
    for (const auto& [info, data] : tensors) {
      require_pointers("vkfuse_infer", info.name, info.dtype);
      if (info.rank > 0) require_pointers("vkfuse_infer", info.shape);
      const Input& input = find_input(session.graph(), info.name);
      if (name_of(input.dtype) != info.dtype)
        invalid("input '{}' is {}, not {}", input.name, name_of(input.dtype), info.dtype);
      borrow("input", input.name, input.dtype, {info.shape, info.rank}, memory_at(data, info.bytes),
             given[input.name]);
    }
    if (given.size() < tensors.size()) fail(ErrorKind::usage, "an input is given twice");
    // An input may be an output of the last run, which this one must not overwrite.
    session.run(given, earlier_results);
    std::swap(results, earlier_results);
    listed.clear();
    for (const std::string& name : session.output_names())
      listed.push_back({info_of(name, results.at(name).type()), results.at(name).bytes().data()});
  }

  std::string path;
  std::shared_ptr<const Target> target;
  Session session;
  bool is_fixed;
  Ports inputs;
  Ports outputs;
  // Of vkfuse_infer:
  Tensors given;
  Tensors results;
  Tensors earlier_results;
  std::vector<vkfuse_tensor> listed;
  // Of vkfuse_session_state:
  Tensors state;
  std::vector<vkfuse_tensor> listed_state;
};

vkfuse_error* vkfuse_session_open(const vkfuse_model* model, vkfuse_device* device,
                                  vkfuse_session** session) {
  return guarded([&] {
    require_pointers("vkfuse_session_open", model, session);
    *session = naming_model(model->path, [&] { return new vkfuse_session(*model, device, false); });
  });
}

vkfuse_error* vkfuse_compile(const vkfuse_model* model, vkfuse_session** session) {
  return guarded([&] {
    require_pointers("vkfuse_compile", model, session);
    *session = naming_model(model->path, [&] { return new vkfuse_session(*model, nullptr, true); });
  });
}

void vkfuse_session_free(vkfuse_session* session) {
  if (session && !session->target->is_inherited()) delete session;
}

const vkfuse_tensor_info* vkfuse_session_input(const vkfuse_session* session, size_t index) {
  return session ? session->inputs.info(index) : nullptr;
}

const vkfuse_tensor_info* vkfuse_session_output(const vkfuse_session* session, size_t index) {
  return session ? session->outputs.info(index) : nullptr;
}

vkfuse_error* vkfuse_run(vkfuse_session* session, const vkfuse_buffer* inputs, size_t input_count,
                         const vkfuse_buffer* outputs, size_t output_count) {
  return guarded([&] {
    require_pointers("vkfuse_run", session);
    if (!session->is_fixed)
      fail(ErrorKind::usage, "this session has open shapes, so run it with vkfuse_infer");
    session->session.run(session->inputs.borrow_all(inputs, input_count),
                         session->outputs.borrow_all(outputs, output_count));
    session->outputs.copy_repeats(outputs);
  });
}

vkfuse_error* vkfuse_infer(vkfuse_session* session, const vkfuse_tensor* inputs, size_t input_count,
                           const vkfuse_tensor** outputs, size_t* output_count) {
  return guarded([&] {
    require_pointers("vkfuse_infer", session, outputs, output_count);
    if (input_count > 0) require_pointers("vkfuse_infer", inputs);
    naming_model(session->path, [&] { session->infer({inputs, input_count}); });
    *outputs = session->listed.data();
    *output_count = session->listed.size();
  });
}

vkfuse_error* vkfuse_session_state(vkfuse_session* session, const vkfuse_tensor** values, size_t* count) {
  return guarded([&] {
    require_pointers("vkfuse_session_state", session, values, count);
    session->state = session->session.state();
    session->listed_state.clear();
    for (const auto& [name, value] : session->state)
      session->listed_state.push_back({info_of(name, value.type()), value.bytes().data()});
    *values = session->listed_state.data();
    *count = session->listed_state.size();
  });
}

void vkfuse_session_reset(vkfuse_session* session) {
  if (session) session->session.reset();
}

size_t vkfuse_session_compilations(const vkfuse_session* session) {
  return session ? session->session.compilations() : 0;
}
