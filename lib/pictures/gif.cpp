#include <gif_lib.h>

#include <algorithm>
#include <cstring>

#include "pictures/codecs.hpp"

namespace vkfuse::codecs {
namespace {

// Record by record, since giflib's one call would decode every frame of an animation.
class GifReader {
 public:
  explicit GifReader(std::string_view bytes) : rest_(bytes) {
    int error = 0;
    gif_ = DGifOpen(&rest_, read, &error);
    if (!gif_) damaged(GifErrorString(error));
  }
  GifReader(const GifReader&) = delete;
  GifReader& operator=(const GifReader&) = delete;
  ~GifReader() { DGifCloseFile(gif_, nullptr); }

  // Returns false at the end of the file.
  bool find_frame() {
    for (GifRecordType record{}; !rest_.empty();) {
      check(DGifGetRecordType(gif_, &record));
      if (record != EXTENSION_RECORD_TYPE) return record == IMAGE_DESC_RECORD_TYPE;
      int code = 0;
      GifByteType* block = nullptr;
      check(DGifGetExtension(gif_, &code, &block));
      if (block && code == GRAPHICS_EXT_FUNC_CODE) DGifExtensionToGCB(block[0], block + 1, &control_);
      while (block) check(DGifGetExtensionNext(gif_, &block));
    }
    return false;
  }

  Picture read_frame() {
    check(DGifGetImageDesc(gif_));
    const GifImageDesc& frame = gif_->Image;
    const bool alpha = control_.TransparentColor != NO_TRANSPARENT_COLOR;
    Picture picture(std::max(gif_->SHeight, frame.Top + frame.Height),
                    std::max(gif_->SWidth, frame.Left + frame.Width), alpha ? 4 : 3);
    if (!alpha && (frame.Width != picture.width || frame.Height != picture.height)) {
      for (int64_t i = 0; i < picture.height * picture.width; ++i) paint(picture, picture.row(0) + 3 * i, 0);
    }
    using Passes = std::vector<std::pair<int, int>>;  // the first row, and the step
    std::vector<GifPixelType> line(frame.Width);
    for (const auto& [first, step] :
         frame.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
      for (int y = first; y < frame.Height; y += step) {
        check(DGifGetLine(gif_, line.data(), frame.Width));
        for (int x = 0; x < frame.Width; ++x)
          paint(picture, picture.row(frame.Top + y) + (frame.Left + x) * picture.channels, line[x]);
      }
    }
    return picture;
  }

 private:
  static int read(GifFileType* gif, GifByteType* to, int wanted) {
    std::string_view& rest = *static_cast<std::string_view*>(gif->UserData);
    const size_t count = std::min<size_t>(wanted, rest.size());
    std::memcpy(to, rest.data(), count);
    rest.remove_prefix(count);
    return static_cast<int>(count);
  }

  void check(int result) const {
    if (result != GIF_OK)
      damaged(GifErrorString(gif_->Error) ? GifErrorString(gif_->Error) : "a frame is malformed");
  }

  void paint(const Picture& picture, uint8_t* pixel, GifPixelType index) const {
    const ColorMapObject* map = gif_->Image.ColorMap ? gif_->Image.ColorMap : gif_->SColorMap;
    const GifColorType colour = !map                      ? GifColorType{index, index, index}
                                : index < map->ColorCount ? map->Colors[index]
                                                          : GifColorType{};
    std::memcpy(pixel, &colour, 3);
    if (picture.has_alpha()) pixel[3] = index == control_.TransparentColor ? 0 : 255;
  }

  std::string_view rest_;
  GifFileType* gif_ = nullptr;
  GraphicsControlBlock control_{.TransparentColor = NO_TRANSPARENT_COLOR};
};

}  // namespace

Picture decode_gif(std::string_view bytes) {
  GifReader reader(bytes);
  if (!reader.find_frame()) damaged("it has no frame");
  Picture picture = reader.read_frame();
  picture.has_more_pages = reader.find_frame();
  return picture;
}

}  // namespace vkfuse::codecs
