#include "base/exceptions.hpp"
#include "errors.hpp"
#include "model.hpp"
#include "runtime/binding.hpp"

using namespace vkfuse;
using namespace vkfuse::api;

namespace {

// The inputs or the outputs of a graph, and tensors that borrow the caller's memory for them.
class Ports {
 public:
  Ports(const char* role, const Graph& graph, Names names)
      : role_(role), graph_(&graph), names_(std::move(names)) {
    for (const std::string& name : names_) {
      const TensorType& type = graph.type_of(name);
      infos_.push_back(
          {name.c_str(), name_of(type.dtype).data(), type.rank(), type.shape.data(), type.bytes()});
    }
  }

  const vkfuse_tensor_info* info(size_t index) const {
    return index < infos_.size() ? &infos_[index] : nullptr;
  }

  Tensors& borrow(const vkfuse_buffer* buffers, size_t count) {
    if (count != names_.size() || (count > 0 && buffers == nullptr)) {
      fail(ErrorKind::usage, "the model needs {} {} buffers, not {}", names_.size(), role_,
           buffers ? count : 0);
    }
    for (size_t i = 0; i < count; ++i) borrow(names_[i], buffers[i]);
    return tensors_;
  }

  // A graph may list one value as several outputs, and it was written to the last of their buffers.
  void copy_repeats(const vkfuse_buffer* buffers) const {
    for (size_t i = 0; i < names_.size(); ++i) {
      const std::span<const std::byte> written = tensors_.at(names_[i]).bytes();
      auto* destination = static_cast<std::byte*>(buffers[i].data);
      if (written.data() != destination) std::copy(written.begin(), written.end(), destination);
    }
  }

 private:
  void borrow(const std::string& name, vkfuse_buffer buffer) {
    const TensorType& type = graph_->type_of(name);
    if (buffer.bytes != type.bytes() || (buffer.bytes > 0 && buffer.data == nullptr)) {
      fail(ErrorKind::usage, "{} '{}' is {}, {} bytes, but its buffer has {}", role_, name, to_string(type),
           type.bytes(), buffer.data ? buffer.bytes : 0);
    }
    if (reinterpret_cast<uintptr_t>(buffer.data) % size_of(type.dtype) != 0) {
      fail(ErrorKind::usage, "the buffer of {} '{}' is not aligned to {} bytes", role_, name,
           size_of(type.dtype));
    }
    Tensor& tensor = tensors_[name];
    if (tensor.bytes().data() == buffer.data && tensor.type() == type) return;  // as in the last run
    tensor = Tensor(type, nullptr, {static_cast<const std::byte*>(buffer.data), buffer.bytes});
  }

  const char* role_;
  const Graph* graph_;
  Names names_;
  std::vector<vkfuse_tensor_info> infos_;
  Tensors tensors_;
};

}  // namespace

struct vkfuse_session {
  explicit vkfuse_session(const vkfuse_model& model)
      : target(model.target),
        compiled(model.bound_graph(), target, model.compile),
        inputs("input", compiled.graph(), input_names(compiled.graph())),
        outputs("output", compiled.graph(), compiled.graph().outputs) {}

  Target target;
  CompiledModel compiled;
  Ports inputs;
  Ports outputs;
};

vkfuse_error* vkfuse_compile(const vkfuse_model* model, vkfuse_session** session) {
  return guarded([&] {
    require_pointers("vkfuse_compile", model, session);
    *session = naming_model(model->path, [&] { return new vkfuse_session(*model); });
  });
}

// In a child of fork it is left as it is, since its threads cannot be joined there.
void vkfuse_session_free(vkfuse_session* session) {
  const Gpu* gpu = session ? session->target.gpu() : nullptr;
  if (!gpu || !gpu->is_inherited()) delete session;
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
    session->compiled.session().run(session->inputs.borrow(inputs, input_count),
                                    session->outputs.borrow(outputs, output_count));
    session->outputs.copy_repeats(outputs);
  });
}
