#include "base/os/disk_cache.hpp"

#include <sys/resource.h>

#include <csignal>

#include "base/os/files.hpp"
#include "support/catch.hpp"
#include "support/scratch_folder.hpp"

using namespace vkfuse;

TEST_CASE("a damaged cache entry is a miss") {
  const ScratchFolder folder;
  const DiskCache cache(folder.path());
  CHECK_FALSE(cache.find("key"));
  cache.store("key", "two\nlines");
  CHECK(cache.find("key") == "two\nlines");
  const std::filesystem::path file = std::filesystem::directory_iterator(folder.path())->path();
  const std::string good(read_file(file).text());
  for (size_t i = 0; i < good.size(); ++i) {
    write_file(file, good.substr(0, i));
    CHECK_FALSE(cache.find("key"));
    std::string flipped = good;
    flipped[i] ^= 1;
    write_file(file, flipped);
    CHECK_FALSE(cache.find("key"));
  }
}

TEST_CASE("a full disk leaves a cache as it was") {
  const ScratchFolder folder;
  const DiskCache cache(folder.path());
  cache.store("key", "old");
  std::signal(SIGXFSZ, SIG_IGN);
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit full{500, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &full);
  cache.store("key", std::string(1000, 'x'));
  setrlimit(RLIMIT_FSIZE, &before);
  CHECK(cache.find("key") == "old");
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 1);
}

TEST_CASE("a cache over its bound drops the least recently used entries, and no other file") {
  const ScratchFolder folder;
  const DiskCache cache(folder.path(), 250'000);
  const std::string value(100'000, 'x');
  write_file(folder.path() / "notes.txt", value);
  cache.store("used", value);
  cache.store("idle", value);
  for (const auto& entry : std::filesystem::directory_iterator(folder.path()))
    std::filesystem::last_write_time(entry.path(), entry.last_write_time() - std::chrono::hours(48));
  CHECK(cache.find("used"));
  cache.store("new", value);
  cache.trim();
  CHECK(cache.find("used"));
  CHECK(cache.find("new"));
  CHECK_FALSE(cache.find("idle"));
  CHECK(std::filesystem::exists(folder.path() / "notes.txt"));
}
