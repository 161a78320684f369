#pragma once

#include <curl/curl.h>

#include <array>
#include <cstdint>
#include <memory>
#include <string>

#include "pkg/client/inbox.h"
#include "pkg/client/route.h"

namespace skiff::client {

// libcurl looks at every stream of a connection whenever one has data, so what is busy stays apart
// from what is many. Each lane has connections of its own.
enum class Lane : std::uint8_t {
  kRequests,
  kLongLists,
  kPodWatches,
  kWatches,
  kQuietWatches,
  kLingeringWatches
};

// One request and its reply, as a libcurl handle. Once made, all but `inbox` is the Network's.
class Transfer {
 public:
  // `prefix` is the server's own path, and `identity` has the headers that say who asks.
  Transfer(std::shared_ptr<const Route> route, std::string_view prefix, const HttpRequest& request,
           const Headers& identity, std::function<void()> wake);

  CURL* handle() const { return handle_.get(); }
  const std::shared_ptr<const Route>& route() const { return route_; }
  Lane lane() const { return lane_; }
  bool is_watch() const { return lane_ != Lane::kRequests && lane_ != Lane::kLongLists; }
  Duration linger() const { return linger_; }
  Instant deadline() const { return deadline_; }
  Inbox& inbox() { return inbox_; }

  // Called under the Network's lock when something is put into the inbox.
  void set_on_mail(std::function<void()> on_mail) { on_mail_ = std::move(on_mail); }

  struct Departure {
    Instant at;
    int local_port = 0;
  };
  // Nothing while it has not left.
  const std::optional<Departure>& departure() const { return departure_; }
  bool has_head() const { return has_head_; }
  bool UsesHttp2() const;

  // libcurl is done with it. Nothing where it is to run again, to follow a redirect.
  std::optional<Status> Conclude(CURLcode code);
  Status TimedOut() const;
  // Under the Network's lock, since the handle shares its connections.
  void Release() { handle_.reset(); }

 private:
  void AddHeader(const std::string& line);
  bool Depart(int local_port);
  bool ReadHeadLine(std::string_view line);
  size_t ReadData(std::string_view data);
  std::string_view Header(const char* name) const;
  Status Redirect();

  const std::shared_ptr<const Route> route_;
  const Lane lane_;
  const Duration linger_;
  const Instant deadline_;
  const bool is_write_;
  const std::string body_;
  Inbox inbox_;
  std::function<void()> on_mail_;

  std::optional<Departure> departure_;
  Status refusal_;  // Why a callback ended it.
  size_t head_lines_ = 0;
  size_t head_bytes_ = 0;
  bool lacks_descriptors_ = false;
  bool has_head_ = false;
  bool redirected_ = false;
  int redirects_ = 0;
  std::array<char, CURL_ERROR_SIZE> error_text_{};
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr,
                                                                       curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace skiff::client
