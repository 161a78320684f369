#include "pkg/client/inbox.h"

namespace skiff::client {
namespace {

constexpr size_t kMaxUnreadBytes = size_t{256} << 10U;

}  // namespace

Status Inbox::AskToSend() {
  const std::scoped_lock lock(mutex_);
  if (closed_ || mail_.result) return Cancelled();
  return before_send_ ? before_send_() : Status();
}

void Inbox::PutHead(ReplyHead head) {
  const std::scoped_lock lock(mutex_);
  mail_.head = std::move(head);
}

bool Inbox::PutData(std::string_view data) {
  const std::scoped_lock lock(mutex_);
  const bool full = !mail_.data.empty() && mail_.data.size() + data.size() > kMaxUnreadBytes;
  if (full) {
    mail_.refused_data = true;
  } else {
    mail_.data += data;
  }
  return !full;
}

void Inbox::PutResult(Status result) {
  const std::scoped_lock lock(mutex_);
  if (!mail_.result) mail_.result = std::move(result);
}

void Inbox::Wake() {
  const std::scoped_lock lock(wake_mutex_);
  if (!closed_) wake_();
}

Inbox::Mail Inbox::Take(std::string room) {
  const std::scoped_lock lock(mutex_);
  return std::exchange(mail_, {.data = std::move(room), .result = mail_.result});
}

void Inbox::Close() {
  const std::scoped_lock lock(wake_mutex_, mutex_);
  closed_ = true;
}

}  // namespace skiff::client
