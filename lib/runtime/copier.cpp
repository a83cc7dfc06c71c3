#include "runtime/copier.hpp"

#include <algorithm>
#include <utility>

namespace vkfuse {
namespace {

// About as long to copy as a thread takes to wake.
constexpr size_t kPieceBytes = 512 << 10;
constexpr size_t kPiecesForAThread = 2;
constexpr size_t kMostCopyThreads = 8;

}  // namespace

Copier::Copier(size_t largest_bytes) {
  const size_t threads = std::min<size_t>({largest_bytes / (kPiecesForAThread * kPieceBytes),
                                           kMostCopyThreads, std::thread::hardware_concurrency()});
  for (size_t i = 1; i < threads; ++i) {
    helpers_.emplace_back([this](const std::stop_token& stop) {
      std::unique_lock lock(mutex_);
      while (started_.wait(lock, stop, [this] { return !left_.empty(); })) copy_pieces(lock);
    });
  }
}

void Copier::copy(std::span<const std::byte> from, std::byte* to) {
  if (helpers_.empty() || from.size() <= kPiecesForAThread * kPieceBytes) {
    std::copy(from.begin(), from.end(), to);  // GCC 12's ranges::copy goes byte by byte
    return;
  }
  std::unique_lock lock(mutex_);
  left_ = from;
  to_ = to;
  started_.notify_all();
  copy_pieces(lock);
  finished_.wait(lock, [this] { return copying_ == 0; });
}

void Copier::copy_pieces(std::unique_lock<std::mutex>& lock) {
  while (!left_.empty()) {
    const std::span<const std::byte> piece = left_.first(std::min(left_.size(), kPieceBytes));
    left_ = left_.subspan(piece.size());
    std::byte* const to = std::exchange(to_, to_ + piece.size());
    ++copying_;
    lock.unlock();
    std::copy(piece.begin(), piece.end(), to);
    lock.lock();
    if (--copying_ == 0) finished_.notify_one();
  }
}

}  // namespace vkfuse
