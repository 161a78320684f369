#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "pkg/api/codec.h"
#include "pkg/base/backoff.h"
#include "pkg/base/clock.h"
#include "pkg/base/failure_log.h"
#include "pkg/client/client.h"

namespace skiff::cache {

// What a Reflector tells, always on the thread that runs it.
class ReflectorSink {
 public:
  virtual ~ReflectorSink() = default;

  // May return an equal object that it already holds, so that a relist never holds two copies.
  virtual api::Ptr<api::Object> Reuse(api::Ptr<api::Object> listed) = 0;
  virtual void Replace(std::vector<api::Ptr<api::Object>> objects) = 0;
  virtual void Put(api::Ptr<api::Object> object) = 0;
  virtual void Erase(const api::ObjectKey& key) = 0;
  virtual void Resync() = 0;
};

struct ReflectorOptions {
  api::Resource resource;
  const api::ObjectType* type = nullptr;
  client::Selection selection;
  // Each watch lasts between these; a stalled one is noticed 5 s after its end.
  std::chrono::seconds shortest_watch = 20s;
  std::chrono::seconds longest_watch = 30s;
  Duration resync_period{};  // 0 for none.
  // With it, the reflector looks for signs that the server's storage has been restored from a
  // backup. On finding one it calls this with the sign, tells its sink nothing more, and ends.
  std::function<void(const std::string& sign)> on_restore;
  // For failures to reach the server, which all its reflectors meet together.
  std::shared_ptr<FailureLog> outages = std::make_shared<FailureLog>();

  // "pods", or with a selection "secrets[type=kubernetes.io/service-account-token]".
  std::string Name() const;
};

struct ReflectorHealth {
  std::uint64_t relists = 0;
  // The last list, event or end of a sound watch. Until then, when the reflector was made.
  Instant last_healthy;
  std::string last_error;  // Empty while healthy.
  bool unserved = false;   // It is optional, and the server lacks it.
};

// Lists a resource and then watches it, through any error, until it is stopped.
class Reflector {
 public:
  Reflector(client::Client& client, Clock& clock, ReflectorOptions options, ReflectorSink& sink);

  // On the caller's thread. An Informer takes the same turns without a thread of its own.
  void Run(const std::stop_token& stop);

  // These are thread-safe.
  void EndAfterOpenWatch() { ending_ = true; }
  ReflectorHealth health() const;
  const ReflectorOptions& options() const { return options_; }

 private:
  friend class Informer;

  struct Turn {
    enum class Then : std::uint8_t { kWait, kFetch, kEnd } then = Then::kWait;
    Instant until = Instant::max();  // Of the wait, unless `wake_` is called before.
  };
  // The version that a watch must reach to prove the sink current.
  struct Goal {
    std::string version;
    Instant deadline;
  };

  // Applies the events that have come, and opens a watch if one is due. Waits for no reply.
  Turn Advance(const std::stop_token& stop);
  // Makes the requests that Advance has found due.
  void Fetch(const std::stop_token& stop);

  void List(const std::stop_token& stop);
  Status CheckForRestore(const std::stop_token& stop);
  Status SetGoal(const std::stop_token& stop);
  void OpenWatch(const std::stop_token& stop);
  void EndWatch(const Status& result);
  void Apply(const client::WatchEvent& event);
  void CheckGoal();
  void ResyncIfDue();
  void BackOff();
  bool LooksForRestores() const { return ordered_ && options_.on_restore; }
  void NoteRestore(const std::string& sign);
  void NoteProved();
  void NoteHealthy();
  void NoteError(std::string_view step, const Status& error);

  client::Client& client_;
  Clock& clock_;
  const ReflectorOptions options_;
  ReflectorSink& sink_;
  std::function<void()> wake_;
  std::function<void()> on_proved_ = [] {};
  // Whether the sink has that version of an object. A newer server may spell its content otherwise.
  std::function<bool(const api::ObjectMeta&)> holds_ = [](const api::ObjectMeta&) { return true; };

  std::atomic<bool> ending_ = false;
  std::atomic<bool> optional_ = false;
  // Its versions are etcd's revisions, which only a restore takes back.
  std::atomic<bool> ordered_ = false;
  // Each demand for proof that the sink is current has a number. The first list meets the first.
  std::atomic<std::uint64_t> demanded_ = 1;
  std::atomic<std::uint64_t> proved_ = 0;
  std::uint64_t attended_ = 0;
  std::optional<Goal> goal_;

  std::string version_;  // Empty where the server keeps none.
  bool has_listed_ = false;
  bool must_list_ = true;
  bool must_check_ = false;
  Backoff backoff_;
  Instant resume_at_;
  Instant next_resync_;
  FailureLog failures_;

  Instant watch_began_;
  bool watch_progressed_ = false;
  int unanswered_watches_ = 0;
  int deferred_watches_ = 0;  // By Retry-After, in a row.

  mutable std::mutex health_mutex_;
  ReflectorHealth health_;

  std::unique_ptr<client::OpenRequest> watch_;
};

}  // namespace skiff::cache
