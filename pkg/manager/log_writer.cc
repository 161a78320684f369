#include "pkg/manager/log_writer.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <system_error>
#include <utility>

#include "pkg/base/clock.h"

namespace skiff::manager {
namespace {

bool WriteAll(int descriptor, std::string_view text) {
  while (!text.empty()) {
    if (const ssize_t written = write(descriptor, text.data(), text.size()); written > 0) {
      text.remove_prefix(static_cast<size_t>(written));
    } else if (written < 0 && (errno == EAGAIN || errno == EINTR)) {
      // Whoever shares the descriptor may have made it non-blocking.
      pollfd writable{.fd = descriptor, .events = POLLOUT};
      poll(&writable, 1, -1);
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace

LogWriter::LogWriter(int descriptor, size_t capacity, GapNotice gap_notice)
    : descriptor_(descriptor), capacity_(capacity), gap_notice_(std::move(gap_notice)) {}

LogWriter::~LogWriter() {
  const std::scoped_lock lock(mutex_);
  ending_ = true;
  added_.notify_one();
}

bool LogWriter::Start() {
  // The thread inherits this mask. Otherwise it would get the SIGTERM that another one waits for.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  bool started = true;
  try {
    thread_ = std::jthread([this] { Run(); });
  } catch (const std::system_error&) {
    started = false;
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return started;
}

void LogWriter::Add(std::string line) {
  line.shrink_to_fit();
  const std::scoped_lock lock(mutex_);
  bytes_ += line.size();
  lines_.push_back(std::move(line));
  while (bytes_ > capacity_ && lines_.size() > 1) {
    bytes_ -= lines_.front().size();
    lines_.pop_front();
    ++dropped_;
  }
  added_.notify_one();
}

bool LogWriter::Flush(Duration patience) {
  Clock& clock = SystemClock();
  const Instant deadline = clock.Now() + patience;
  std::unique_lock lock(mutex_);
  while (writing_ || !lines_.empty()) {
    if (clock.Now() >= deadline) return false;
    clock.WaitUntil(drained_, lock, deadline);
  }
  return true;
}

std::uint64_t LogWriter::dropped() const {
  const std::scoped_lock lock(mutex_);
  return dropped_;
}

void LogWriter::Run() {
  std::uint64_t reported = 0;
  std::unique_lock lock(mutex_);
  while (true) {
    added_.wait(lock, [this] { return ending_ || !lines_.empty(); });
    if (lines_.empty()) return;
    const std::string line = std::move(lines_.front());
    lines_.pop_front();
    bytes_ -= line.size();
    const std::uint64_t gap = dropped_ - reported;
    writing_ = true;
    lock.unlock();

    if (gap != 0 && WriteAll(descriptor_, gap_notice_(gap))) reported += gap;
    const bool written = WriteAll(descriptor_, line);

    lock.lock();
    if (!written) ++dropped_;
    writing_ = false;
    if (lines_.empty()) drained_.notify_all();
  }
}

}  // namespace skiff::manager
