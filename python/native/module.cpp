// vkfuse._native. Reports cross as JSON, and python/vkfuse gives all of it its public form.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "base/exceptions.hpp"
#include "base/interruption.hpp"
#include "base/text.hpp"
#include "base/wording.hpp"
#include "formats/labels.hpp"
#include "model.hpp"
#include "pictures/input.hpp"
#include "reports/devices.hpp"
#include "session/binding.hpp"
#include "session/shared_target.hpp"

namespace vkfuse::python {
namespace {

// Taking the GIL may wait for another thread's turn, which a short run cannot afford.
constexpr auto kBetweenSignalChecks = std::chrono::milliseconds(50);

using Keywords = std::vector<std::pair<std::string, nb::bytes>>;

std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

nb::object package(const char* name) { return nb::module_::import_("vkfuse._messages").attr(name); }

void raise_as_python(const std::exception_ptr& thrown, void* /*none*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = package("Error");
    PyErr_SetObject(type.ptr(), type(to_utf8(error.what()), std::string(name_of(error.kind()))).ptr());
  }
}

// Runs `work(news)` with no GIL, until Ctrl-C.
template <typename Work>
auto released(Work work) {
  News news;
  auto result = [&] {
    const nb::gil_scoped_release release;
    const Interruptible interruptible([checked = Clock::now()]() mutable {
      if (Clock::now() - checked < kBetweenSignalChecks) return;
      const nb::gil_scoped_acquire acquire;
      checked = Clock::now();
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    });
    try {
      return work(news);
    } catch (const nb::python_error&) {
      throw;
    } catch (...) {
      throw current_exception_as_error();
    }
  }();
  for (const std::string& note : news.notes) package("note")(to_utf8(note));
  for (const std::string& warning : news.warnings) package("warn")(to_utf8(warning));
  return result;
}

struct Release {
  void operator()(Model* model) const {
    if (model->target().is_inherited()) return;
    // Another thread may hold the device while it waits for the GIL.
    std::optional<nb::gil_scoped_release> release;
    if (nb::is_alive()) release.emplace();
    delete model;
  }
};

class NativeSession {
 public:
  // `content` stands in for the file at `path`.
  NativeSession(const nb::bytes& path, const std::optional<nb::bytes>& content, const Names& cut_at,
                const Keywords& keywords) {
    Options options;
    for (const auto& [key, value] : keywords) options.set(key, text_of(value));
    const std::string name = text_of(path);
    const auto bytes = content ? std::optional(bytes_of(text_of(*content))) : std::nullopt;
    model_ = released([&](News& news) {
      std::shared_ptr<const Target> target = shared_target(options);
      ModelFile file = bytes ? parse_model(*bytes, name, cut_at) : read_model(name, cut_at);
      const auto open = [&] { return new Model(std::move(target), std::move(file), options, news); };
      return std::unique_ptr<Model, Release>(bytes ? open() : naming_model(name, open));
    });
  }

  nb::dict run(const nb::dict& arrays) {
    const Tensors inputs = borrow_arrays(arrays);
    const Model::Outputs outputs = released([&](News& news) { return model_->run(inputs, news); });
    nb::dict named;
    for (size_t i = 0; i < outputs.size(); ++i)
      named[nb::cast(model_->output_names()[i])] = to_array(outputs[i]);
    return named;
  }

  std::string profile(const std::optional<nb::dict>& arrays, size_t runs) {
    const auto inputs = borrow_any(arrays);
    return released([&](News& news) { return model_->profile(inputs, runs, news); }).text();
  }

  std::string verify(const std::optional<nb::dict>& arrays, const nb::dict& answers,
                     std::optional<double> tolerance) {
    const auto inputs = borrow_any(arrays);
    const Tensors expected = borrow_arrays(answers);
    return released([&](News& news) { return model_->verify(inputs, expected, tolerance, news); }).text();
  }

  nb::tuple read_picture(const nb::bytes& path, const std::string& input, const std::string& preset,
                         const std::string& settings) const {
    const std::string file = text_of(path);
    const LoadedPicture picture = released([&](News& news) {
      const Graph& graph = model_->graph();
      LoadedPicture read =
          vkfuse::read_picture(file, find_input(graph, input),
                               preprocessing_for(graph, preset, read_preprocess(JsonValue::parse(settings))));
      news.notes.push_back(fmt::format("{}: {}", file, join(read.notes, "; ")));
      if (read.has_more_pages) news.warnings.push_back(file + ": only its first page or frame is read");
      return read;
    });
    return nb::make_tuple(to_array(std::make_shared<Tensor>(picture.tensor)),
                          picture_json(picture.geometry).text());
  }

  std::string description() const {
    const Graph& graph = model_->graph();
    std::vector<Json> inputs;
    for (const Input& input : graph.inputs) {
      std::vector<Json> dims;
      for (const Dim& dim : input.dims)
        dims.push_back(std::visit([](const auto& size) { return Json(size); }, dim));
      inputs.push_back(Json::object({{"name", input.name},
                                     {"dtype", name_of(input.dtype)},
                                     {"shape", input.has_rank ? Json(dims) : Json()},
                                     {"optional", !input.default_value.empty() || input.is_carried}}));
    }
    return Json::object({{"inputs", inputs},
                         {"device", device_json(model_->target())},
                         {"metadata", Json::verbatim(graph.metadata.empty() ? "{}" : graph.metadata)}})
        .text();
  }

  std::string status() {
    return released([&](News&) { return model_->status(); }).text();
  }

  nb::dict state() {
    nb::dict named;
    for (const auto& [name, value] : released([&](News&) { return model_->state(); }))
      named[nb::cast(name)] = to_array(std::make_shared<Tensor>(value));
    return named;
  }

  // With none, it starts again.
  void set_state(const nb::dict& arrays) {
    const Tensors values = borrow_arrays(arrays);
    released([&](News& news) {
      values.empty() ? model_->reset() : model_->set_state(values, news);
      return true;
    });
  }

  Names labels() const { return model_labels(model_->graph()); }

 private:
  static std::optional<Tensors> borrow_any(const std::optional<nb::dict>& arrays) {
    return arrays ? std::optional(borrow_arrays(*arrays)) : std::nullopt;
  }

  std::unique_ptr<Model, Release> model_;
};

}  // namespace

void define(nb::module_& module) {
  using nb::literals::operator""_a;
  nb::set_leak_warnings(false);
  nb::register_exception_translator(raise_as_python);
  module.attr("version") = VKFUSE_VERSION;
  module.def("devices", [] { return released([](News&) { return devices_json(usable_devices()); }).text(); });
  module.def("read_labels", [](const nb::bytes& path) { return read_labels(text_of(path)); });
  module.def("takes_list", [](const std::string& key) { return option_row(key).kind == OptionKind::list; });
  nb::class_<NativeSession>(module, "Session")
      .def(nb::init<const nb::bytes&, const std::optional<nb::bytes>&, const Names&, const Keywords&>(),
           "path"_a, "content"_a.none(), "cut_at"_a, "keywords"_a)
      .def("run", &NativeSession::run)
      .def("profile", &NativeSession::profile, "inputs"_a.none(), "runs"_a)
      .def("verify", &NativeSession::verify, "inputs"_a.none(), "expected"_a, "tolerance"_a.none())
      .def("read_picture", &NativeSession::read_picture)
      .def("description", &NativeSession::description)
      .def("status", &NativeSession::status)
      .def("state", &NativeSession::state)
      .def("set_state", &NativeSession::set_state)
      .def("labels", &NativeSession::labels);
}

}  // namespace vkfuse::python

NB_MODULE(_native, module) { vkfuse::python::define(module); }  // NOLINT(performance-unnecessary-value-param)
