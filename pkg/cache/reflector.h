#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "pkg/api/codec.h"
#include "pkg/base/clock.h"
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
};

struct ReflectorHealth {
  std::uint64_t relists = 0;
  // The last list, event or clean end of a watch. Until then, when the reflector was made.
  Instant last_healthy;
  std::string last_error;  // Empty while healthy.
};

// Lists a resource and then watches it, through any error, until it is stopped.
class Reflector {
 public:
  Reflector(client::Client& client, Clock& clock, ReflectorOptions options, ReflectorSink& sink);

  void Run(const std::stop_token& stop);

  // These are thread-safe.
  void EndAfterOpenWatch() { ending_ = true; }
  ReflectorHealth health() const;
  const ReflectorOptions& options() const { return options_; }

 private:
  struct Next {
    bool list = false;
    bool back_off = false;
  };
  Next List(const std::stop_token& stop);
  Next Watch(const std::stop_token& stop);
  void Apply(const client::WatchEvent& event);
  void ResyncIfDue();
  void NoteHealthy();
  void NoteError(std::string_view step, const Status& error);

  client::Client& client_;
  Clock& clock_;
  const ReflectorOptions options_;
  ReflectorSink& sink_;
  std::string version_;
  Instant next_resync_;
  std::atomic<bool> ending_ = false;

  mutable std::mutex health_mutex_;
  ReflectorHealth health_;
};

}  // namespace skiff::cache
