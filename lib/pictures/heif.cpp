#include "pictures/codecs.hpp"

#if VKFUSE_HEIF
#include <libheif/heif.h>

#include <cstring>

#include "base/os/shared_library.hpp"

// The system's own libheif is loaded at the first such picture. It is slow to load, and its plug-ins have
// licences and patents that vkfuse's packages should not carry.
#define HEIF(name) VKFUSE_LOADED(libheif(), heif_##name)

namespace vkfuse::codecs {
namespace {

const SharedLibrary& libheif() {
  static const SharedLibrary library = [] {
    const SharedLibrary opened("libheif.so.1",
                               "HEIF and AVIF pictures need it (libheif1 on Debian and Ubuntu)");
    VKFUSE_LOADED(opened, heif_init)(nullptr);
    return opened;
  }();
  return library;
}

void check_heif(const heif_error& error) {
  if (error.code == heif_error_Unsupported_feature || error.code == heif_error_Unsupported_filetype)
    unsupported("this system's libheif cannot decode it: {}", error.message);
  if (error.code != heif_error_Ok) damaged(error.message);
}

template <typename T>
using HeifPointer = std::unique_ptr<T, void (*)(T*)>;

}  // namespace

// libheif turns the picture upright by itself, and the EXIF block only repeats that turn.
Picture decode_heif(std::string_view bytes) {
  const HeifPointer<heif_context> context(HEIF(context_alloc)(), HEIF(context_free));
  check_heif(HEIF(context_read_from_memory_without_copy)(context.get(), bytes.data(), bytes.size(), nullptr));
  heif_image_handle* primary = nullptr;
  check_heif(HEIF(context_get_primary_image_handle)(context.get(), &primary));
  const HeifPointer<const heif_image_handle> handle(primary, HEIF(image_handle_release));
  const int64_t channels = HEIF(image_handle_has_alpha_channel)(primary) != 0 ? 4 : 3;
  check_picture_size(HEIF(image_handle_get_height)(primary), HEIF(image_handle_get_width)(primary));
  heif_image* decoded = nullptr;
  check_heif(HEIF(decode_image)(primary, &decoded, heif_colorspace_RGB,
                                channels == 4 ? heif_chroma_interleaved_RGBA : heif_chroma_interleaved_RGB,
                                nullptr));
  const HeifPointer<const heif_image> image(decoded, HEIF(image_release));
  Picture picture(HEIF(image_get_height)(decoded, heif_channel_interleaved),
                  HEIF(image_get_width)(decoded, heif_channel_interleaved), channels);
  int stride = 0;
  const uint8_t* rows = HEIF(image_get_plane_readonly)(decoded, heif_channel_interleaved, &stride);
  for (int64_t y = 0; y < picture.height; ++y)
    std::memcpy(picture.row(y), rows + y * stride, picture.width * channels);
  picture.has_more_pages = HEIF(context_get_number_of_top_level_images)(context.get()) > 1;
  return picture;
}

}  // namespace vkfuse::codecs

#else

vkfuse::Picture vkfuse::codecs::decode_heif(std::string_view /*bytes*/) {
  unsupported("this build reads no HEIF or AVIF; convert the picture, or build with -DVKFUSE_HEIF=ON");
}

#endif
