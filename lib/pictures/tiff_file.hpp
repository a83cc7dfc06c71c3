#pragma once

#include <tiffio.h>

#include <string_view>

#include "base/os/shared_library.hpp"

// The system's own libtiff is loaded at the first such picture. Distributions link it with JBIG-KIT, which is
// under the GPL, so vkfuse's packages do not carry it.
#define LIBTIFF(name) VKFUSE_LOADED(::vkfuse::codecs::libtiff(), TIFF##name)

namespace vkfuse::codecs {

const SharedLibrary& libtiff();

// The first page of a TIFF file in memory, open in libtiff.
class TiffFile {
 public:
  explicit TiffFile(std::string_view bytes);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;
  ~TiffFile();

  TIFF* get() const { return tiff_; }
  // A tag's value, its default in the standard, or else `absent`.
  template <typename T>
  T field(uint32_t tag, T absent = {}) const {
    LIBTIFF(GetFieldDefaulted)(tiff_, tag, &absent);
    return absent;
  }
  // Throws with libtiff's last message, unless all went well.
  static void check(bool success);

 private:
  std::string_view bytes_;
  uint64_t position_ = 0;
  TIFF* tiff_ = nullptr;
};

}  // namespace vkfuse::codecs
