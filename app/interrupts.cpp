#include "interrupts.hpp"

#include <pthread.h>
#include <unistd.h>

#include <cstdio>

namespace vkfuse::app {
namespace {

// Tells the watcher that the program is ending by itself. Nothing else sends it to a program without sockets.
constexpr int kStop = SIGURG;

}  // namespace

Interrupts::Interrupts() {
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on file size is then an error like a full disk
  sigemptyset(&watched_);
  sigaddset(&watched_, kStop);
  for (const int signal : {SIGINT, SIGTERM}) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&watched_, signal);
  }
  pthread_sigmask(SIG_BLOCK, &watched_, nullptr);
  watcher_ = std::thread([this] { watch(); });
}

Interrupts::~Interrupts() {
  pthread_kill(watcher_.native_handle(), kStop);
  watcher_.join();
}

void Interrupts::watch() {
  int signal = kStop;
  sigwait(&watched_, &signal);
  if (signal == kStop) return;
  pending_ = signal;
  pthread_sigmask(SIG_UNBLOCK, &watched_, nullptr);
  const auto waited = hold();
  if (isatty(STDERR_FILENO) != 0) std::fputc('\n', stderr);  // leave the line of a progress bar
  std::raise(signal);
}

}  // namespace vkfuse::app
