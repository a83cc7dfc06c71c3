#include "pictures/tiff_file.hpp"

#include <algorithm>
#include <array>
#include <cstdio>

#include "pictures/codecs.hpp"

namespace vkfuse::codecs {
namespace {

// libtiff has one handler for the whole process.
thread_local std::array<char, 200> tiff_message;

}  // namespace

const SharedLibrary& libtiff() {
  static const SharedLibrary library = [] {
    constexpr int kFirstWithSoname6 = 20221213;
    const int version = TIFFLIB_VERSION >= kFirstWithSoname6 ? 6 : 5;
    const SharedLibrary opened(
        fmt::format("libtiff.so.{}", version),
        fmt::format("TIFF pictures need it (libtiff{} on Debian and Ubuntu)", version));
    VKFUSE_LOADED(opened, TIFFSetWarningHandler)(nullptr);
    VKFUSE_LOADED(opened, TIFFSetErrorHandler)
    ([](const char* /*module*/, const char* format, va_list values) {
      std::vsnprintf(tiff_message.data(), tiff_message.size(), format, values);
    });
    return opened;
  }();
  return library;
}

TiffFile::TiffFile(std::string_view bytes) : bytes_(bytes) {
  const auto read = [](thandle_t handle, void* to, tmsize_t wanted) {
    auto& file = *static_cast<TiffFile*>(handle);
    const size_t count = file.bytes_.copy(static_cast<char*>(to), wanted,
                                          std::min<uint64_t>(file.position_, file.bytes_.size()));
    file.position_ += count;
    return static_cast<tmsize_t>(count);
  };
  const auto seek = [](thandle_t handle, toff_t offset, int origin) -> toff_t {
    auto& file = *static_cast<TiffFile*>(handle);
    return file.position_ = offset + (origin == SEEK_SET   ? 0
                                      : origin == SEEK_CUR ? file.position_
                                                           : file.bytes_.size());
  };
  const auto size = [](thandle_t handle) -> toff_t { return static_cast<TiffFile*>(handle)->bytes_.size(); };
  const auto write = [](thandle_t /*handle*/, void* /*from*/, tmsize_t /*count*/) -> tmsize_t { return 0; };
  const auto close = [](thandle_t /*handle*/) { return 0; };
  tiff_ = LIBTIFF(ClientOpen)("TIFF", "rm", this, read, write, seek, close, size, nullptr, nullptr);
  check(tiff_ != nullptr);
}

TiffFile::~TiffFile() { LIBTIFF(Close)(tiff_); }

void TiffFile::check(bool success) {
  if (!success) damaged(tiff_message.data());
}

}  // namespace vkfuse::codecs
