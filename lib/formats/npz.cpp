#include "formats/npz.hpp"

#include <minizip/unzip.h>

#include "base/os/pages.hpp"
#include "formats/npy.hpp"
#include "formats/reading.hpp"

namespace vkfuse {
namespace {

constexpr std::string_view kMemberEnding = ".npy";

void check_zip(bool success) {
  if (!success) invalid("not a .npz file, or one that is truncated or damaged");
}

}  // namespace

bool is_npz_file(const std::filesystem::path& path) { return extension_of(path) == ".npz"; }

NpzFile::NpzFile(std::filesystem::path path) : path_(std::move(path)) {
  within(path_.string(), [&] {
    if (std::error_code failure; !std::filesystem::exists(std::filesystem::status(path_, failure)))
      invalid("{}", failure.message());
    zip_ = {unzOpen64(path_.c_str()), unzClose};
    check_zip(zip_ != nullptr);
    for (int at = unzGoToFirstFile(zip_.get()); at != UNZ_END_OF_LIST_OF_FILE;
         at = unzGoToNextFile(zip_.get())) {
      unz_file_info64 info{};
      std::string name(1024, '\0');
      check_zip(at == UNZ_OK && unzGetCurrentFileInfo64(zip_.get(), &info, name.data(), name.size(), nullptr,
                                                        0, nullptr, 0) == UNZ_OK);
      name.resize(std::min<size_t>(name.size(), info.size_filename));
      if (name.ends_with(kMemberEnding)) names_.push_back(name.substr(0, name.size() - kMemberEnding.size()));
    }
  });
}

LoadedTensor NpzFile::read(const std::string& name, const Input& input) const {
  return within(fmt::format("{}: array '{}'", path_.string(), name), [&] {
    void* zip = zip_.get();
    unz_file_info64 info{};
    check_zip(unzLocateFile(zip, (name + std::string(kMemberEnding)).c_str(), {}) == UNZ_OK &&
              unzGetCurrentFileInfo64(zip, &info, nullptr, 0, nullptr, 0, nullptr, 0) == UNZ_OK &&
              unzOpenCurrentFile(zip) == UNZ_OK);
    const size_t size = info.uncompressed_size;
    const std::shared_ptr<std::byte> bytes = allocate_pages(size);
    for (size_t at = 0; at < size;) {
      const int got = unzReadCurrentFile(zip, bytes.get() + at, std::min<size_t>(size - at, 1U << 30U));
      check_zip(got > 0);
      at += static_cast<size_t>(got);
    }
    check_zip(unzCloseCurrentFile(zip) == UNZ_OK);  // which compares the checksum
    return fit_to_input(parse_npy({bytes, {bytes.get(), size}}), input);
  });
}

}  // namespace vkfuse
