#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "pkg/client/transport.h"

namespace skiff::client {

// Carries one reply from the Network to its reader, and holds the caller's functions until
// the reader closes it. Thread-safe.
class Inbox {
 public:
  Inbox(std::function<Status()> before_send, std::function<void()> wake)
      : before_send_(std::move(before_send)), wake_(std::move(wake)) {}

  // These are for the Network. The reader learns of a Put at the next Wake.
  Status AskToSend();
  void PutHead(ReplyHead head);
  // False, with nothing taken, where the reader is too far behind.
  bool PutData(std::string_view data);
  void PutResult(Status result);
  void Wake();

  struct Mail {
    std::optional<ReplyHead> head;
    std::string data;
    std::optional<Status> result;
    bool refused_data = false;
  };
  // `room` is an empty string whose capacity the next data can use.
  Mail Take(std::string room);
  // Neither function runs once this has returned.
  void Close();
  // For a `wake` that owns what it uses: only `before_send` ends, and no Wake is waited for.
  void RefuseToSend() { PutResult(Cancelled()); }

 private:
  const std::function<Status()> before_send_;
  const std::function<void()> wake_;
  // The woken reader may run at once, so it must not need the lock that its waker holds.
  std::mutex wake_mutex_;
  std::mutex mutex_;
  bool closed_ = false;  // Changing it takes both.
  Mail mail_;
};

}  // namespace skiff::client
