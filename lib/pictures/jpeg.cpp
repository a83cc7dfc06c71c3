#include <array>
#include <cstdio>

#include "pictures/codecs.hpp"
// clang-format off: it needs FILE first
#include <jerror.h>
#include <jpeglib.h>
// clang-format on

namespace vkfuse::codecs {
namespace {

// Each scan of a progressive file may pass over all pixels, and no encoder writes this many.
constexpr int kMostScans = 500;

struct JpegReader {
  JpegReader() {
    info.err = jpeg_std_error(&errors);
    info.client_data = this;
    errors.error_exit = give_up;
    errors.emit_message = hear;
    progress.progress_monitor = [](j_common_ptr common) {
      if (of(common).info.input_scan_number > kMostScans) ERREXIT1(common, JERR_BAD_SCAN_SCRIPT, kMostScans);
    };
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&info); }

  static JpegReader& of(j_common_ptr common) { return *static_cast<JpegReader*>(common->client_data); }
  [[noreturn]] static void give_up(j_common_ptr common) {
    common->err->format_message(common, of(common).message.data());
    std::longjmp(of(common).exit, 1);
  }
  // libjpeg only warns of lost pixels, and fills them in. Its other warnings are of quirks that cameras have.
  static void hear(j_common_ptr common, int /*level*/) {
    for (const int loss : {JWRN_JPEG_EOF, JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE, JWRN_MUST_RESYNC}) {
      if (common->err->msg_code == loss) give_up(common);
    }
  }

  template <typename Work>
  void run(Work work) {
    if (completes(exit, work)) return;
    if (errors.msg_code == JERR_BAD_PRECISION || errors.msg_code == JERR_SOF_UNSUPPORTED)
      unsupported("a rare kind of JPEG ({}); convert it to PNG", message.data());
    damaged(message.data());
  }

  int orientation() const {
    for (jpeg_saved_marker_ptr marker = info.marker_list; marker; marker = marker->next) {
      const std::string_view content(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (content.starts_with("Exif")) return exif_orientation(content);
    }
    return 1;
  }

  jpeg_decompress_struct info{};
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{};
  std::jmp_buf exit{};
  std::array<char, JMSG_LENGTH_MAX> message{};
};

}  // namespace

Picture decode_jpeg(std::string_view bytes) {
  JpegReader reader;
  jpeg_decompress_struct& info = reader.info;
  reader.run([&] {
    jpeg_create_decompress(&info);
    info.progress = &reader.progress;
    jpeg_mem_src(&info, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_save_markers(&info, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(&info, TRUE);
  });
  if (info.out_color_space == JCS_UNKNOWN) unsupported("a JPEG with {} channels", info.num_components);
  Picture picture(info.image_height, info.image_width, info.num_components == 1 ? 1 : 3);
  picture.orientation = reader.orientation();
  // Writers store CMYK inverted, as Adobe's do, whether or not they keep Adobe's marker.
  std::vector<uint8_t> inks(info.out_color_space == JCS_CMYK ? 4 * picture.width : 0);
  reader.run([&] {
    jpeg_start_decompress(&info);
    for (int64_t y = 0; y < picture.height; ++y) {
      uint8_t* row = inks.empty() ? picture.row(y) : inks.data();
      jpeg_read_scanlines(&info, &row, 1);
      for (size_t i = 0; i < inks.size() / 4 * 3; ++i)
        picture.row(y)[i] = through_inks(inks[i / 3 * 4 + i % 3], inks[i / 3 * 4 + 3]);
    }
    jpeg_finish_decompress(&info);
  });
  return picture;
}

}  // namespace vkfuse::codecs
