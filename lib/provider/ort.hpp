#pragma once

// The library that loads the provider hands it the API, so it links no ONNX Runtime.
#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include "base/exceptions.hpp"
#include "base/text.hpp"

namespace vkfuse::provider {

// The first that takes plug-ins. Nothing newer may be called.
constexpr uint32_t kOrtApiVersion = 23;

// For a function that ONNX Runtime calls.
template <typename Work>
OrtStatus* as_status(Work work) noexcept {
  try {
    work();
    return nullptr;
  } catch (const Ort::Exception& error) {
    return Ort::GetApi().CreateStatus(error.GetOrtErrorCode(), error.what());
  } catch (...) {
    const Error error = current_exception_as_error();
    return Ort::GetApi().CreateStatus(error.kind() == ErrorKind::usage ? ORT_INVALID_ARGUMENT : ORT_FAIL,
                                      ("vkfuse: " + to_utf8(error.what())).c_str());
  }
}

inline void log(const OrtLogger* logger, OrtLoggingLevel level, const std::string& text) {
  const Ort::Status ignored(
      Ort::GetApi().Logger_LogMessage(logger, level, printable(text, "\n").c_str(), "vkfuse", 0, "provider"));
}

}  // namespace vkfuse::provider
