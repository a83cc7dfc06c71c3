#include <webp/decode.h>
#include <webp/demux.h>

#include <cstring>

#include "pictures/codecs.hpp"

namespace vkfuse::codecs {
namespace {

bool decode_first_frame(const WebPData& data, Picture& picture) {
  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  uint8_t* canvas = nullptr;
  int time = 0;
  if (!decoder || WebPAnimDecoderGetNext(decoder.get(), &canvas, &time) == 0) return false;
  std::memcpy(picture.row(0), canvas, picture.height * picture.width * picture.channels);
  picture.has_more_pages = WebPAnimDecoderHasMoreFrames(decoder.get()) != 0;
  return true;
}

}  // namespace

Picture decode_webp(std::string_view bytes) {
  const WebPData data{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> parts(WebPDemux(&data), WebPDemuxDelete);
  WebPBitstreamFeatures features{};
  if (!parts || WebPGetFeatures(data.bytes, data.size, &features) != VP8_STATUS_OK)
    damaged("its chunks do not add up");
  const bool animated = features.has_animation != 0;
  Picture picture(features.height, features.width, animated || features.has_alpha != 0 ? 4 : 3);
  const auto stride = static_cast<int>(picture.width * picture.channels);
  const auto decode = picture.has_alpha() ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
  if (animated ? !decode_first_frame(data, picture)
               : !decode(data.bytes, data.size, picture.row(0), picture.height * stride, stride)) {
    damaged("its pixels cannot be decoded");
  }
  if (WebPChunkIterator exif{}; WebPDemuxGetChunk(parts.get(), "EXIF", 1, &exif) != 0) {
    picture.orientation =
        exif_orientation({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
    WebPDemuxReleaseChunkIterator(&exif);
  }
  return picture;
}

}  // namespace vkfuse::codecs
