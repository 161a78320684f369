#include "pkg/client/transfer.h"

#include <dlfcn.h>
#include <sys/socket.h>

#include <cerrno>
#include <utility>

#include "pkg/base/strings.h"

namespace skiff::client {
namespace {

constexpr size_t kMaxHeaders = 1000;
constexpr size_t kMaxHeaderBytes = size_t{256} << 10U;
constexpr size_t kStatusLineBytes = 64;
constexpr int kMaxRedirects = 10;
// Those that controllers wait on are renewed far sooner.
constexpr Duration kShortestQuietWatch = 2min;

constexpr long kListBufferBytes = 64L << 10U;

Lane LaneOf(const HttpRequest& request) {
  if (!request.long_lived) return request.linger > 0s ? Lane::kLongLists : Lane::kRequests;
  if (request.linger > 0s) return Lane::kLingeringWatches;
  // Pods change more often than all else that is read at once.
  if (request.path.contains("/pods?")) return Lane::kPodWatches;
  return request.timeout < kShortestQuietWatch ? Lane::kWatches : Lane::kQuietWatches;
}

Status HeadTooLarge() {
  return Malformed(
      "the reply's head is past the limit of 1000 headers, 256 KiB in all and 100 KiB each");
}

Transfer& Self(void* pointer) { return *static_cast<Transfer*>(pointer); }

}  // namespace

Transfer::Transfer(std::shared_ptr<const Route> route, std::string_view prefix,
                   const HttpRequest& request, const Headers& identity, std::function<void()> wake)
    : route_(std::move(route)),
      lane_(LaneOf(request)),
      linger_(request.linger),
      deadline_(std::chrono::steady_clock::now() + request.timeout),
      is_write_(request.method != "GET"),
      body_(request.body),
      inbox_(request.before_send, std::move(wake)) {
  CURL* easy = handle();
  route_->Apply(easy, lane_ == Lane::kQuietWatches);
  curl_easy_setopt(easy, CURLOPT_URL, route_->UrlOf(StrCat(prefix, request.path)).c_str());
  curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, error_text_.data());
  if (lane_ == Lane::kLongLists) curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, kListBufferBytes);
  if (is_write_) {
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, std::string(request.method).c_str());
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body_.size()));
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body_.c_str());
    AddHeader("Expect:");
    if (body_.empty()) AddHeader("Content-Type:");
  }
  AddHeader(route_->host_header());
  for (const Headers* headers : {&request.headers, &identity}) {
    // With a colon, an empty value would remove the header.
    for (const auto& [name, value] : *headers) {
      AddHeader(EscapeControls(StrCat(name, value.empty() ? ";" : ": ", value)));
    }
  }
  curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers_.get());

  // libcurl does not say why it got no socket.
  curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, this);
  curl_easy_setopt(
      easy, CURLOPT_OPENSOCKETFUNCTION, +[](void* self, curlsocktype /*use*/, curl_sockaddr* to) {
        const int made = socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
        Self(self).lacks_descriptors_ = made < 0 && (errno == EMFILE || errno == ENFILE);
        return made;
      });
  curl_easy_setopt(easy, CURLOPT_PREREQDATA, this);
  curl_easy_setopt(
      easy, CURLOPT_PREREQFUNCTION,
      +[](void* self, char* /*peer*/, char* /*local*/, int /*peer_port*/, int local_port) {
        return Self(self).Depart(local_port) ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
      });
  curl_easy_setopt(easy, CURLOPT_HEADERDATA, this);
  curl_easy_setopt(
      easy, CURLOPT_HEADERFUNCTION, +[](char* line, size_t /*one*/, size_t size, void* self) {
        return Self(self).ReadHeadLine({line, size}) ? size : size_t{CURL_WRITEFUNC_ERROR};
      });
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, this);
  curl_easy_setopt(
      easy, CURLOPT_WRITEFUNCTION, +[](char* data, size_t /*one*/, size_t size, void* self) {
        return Self(self).ReadData({data, size});
      });
}

void Transfer::AddHeader(const std::string& line) {
  headers_.reset(curl_slist_append(headers_.release(), line.c_str()));
}

// libcurl starts over by itself when a reused connection dies, and passes here each time.
bool Transfer::Depart(int local_port) {
  if (departure_ && (is_write_ || has_head_)) {
    refusal_ = {Fault::kBroken, "the connection broke before the reply had come"};
  } else {
    refusal_ = inbox_.AskToSend();
  }
  if (!refusal_.ok()) return false;
  departure_ = {.at = std::chrono::steady_clock::now(), .local_port = local_port};
  return true;
}

bool Transfer::ReadHeadLine(std::string_view line) {
  if (!Trim(line).empty()) {
    head_bytes_ += line.size();
    if (++head_lines_ > 1 + kMaxHeaders || head_bytes_ > kStatusLineBytes + kMaxHeaderBytes) {
      refusal_ = HeadTooLarge();
    }
    return refusal_.ok();
  }
  long code = 0;
  curl_easy_getinfo(handle(), CURLINFO_RESPONSE_CODE, &code);
  if (code < 200 || std::exchange(has_head_, true)) return true;
  // The other redirects would turn a write into a GET, whose success says nothing.
  const bool repeats = code == 307 || code == 308 || (!is_write_ && code >= 301 && code <= 303);
  redirected_ = repeats && !Header("Location").empty();
  if (redirected_) return true;
  inbox_.PutHead({.code = static_cast<int>(code),
                  .content_type = std::string(Header("Content-Type")),
                  .retry_after_seconds = ParseNumber<int>(Header("Retry-After")),
                  .connection = departure_.value_or(Departure()).local_port});
  // A short reply's body is close behind.
  if (!is_watch()) return true;
  // There is a watch for each CRD, and libcurl 8.20 reads neither of these after a reply's head.
  curl_easy_setopt(handle(), CURLOPT_URL, "");
  curl_easy_setopt(handle(), CURLOPT_HTTPHEADER, nullptr);
  headers_.reset();
  on_mail_();
  return true;
}

size_t Transfer::ReadData(std::string_view data) {
  if (redirected_) return data.size();
  on_mail_();
  return inbox_.PutData(data) ? data.size() : CURL_WRITEFUNC_PAUSE;
}

std::string_view Transfer::Header(const char* name) const {
  curl_header* header = nullptr;
  const bool found = curl_easy_header(handle(), name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK;
  return found ? header->value : "";
}

bool Transfer::UsesHttp2() const {
  long version = 0;
  curl_easy_getinfo(handle(), CURLINFO_HTTP_VERSION, &version);
  return version == CURL_HTTP_VERSION_2_0;
}

std::optional<Status> Transfer::Conclude(CURLcode code) {
  if (!refusal_.ok()) return refusal_;
  if (code == CURLE_OK && redirected_) {
    Status status = Redirect();
    return status.ok() ? std::nullopt : std::optional(std::move(status));
  }
  if (code == CURLE_OK && has_head_) return Status();
  const std::string_view detail =
      error_text_.front() == '\0' ? curl_easy_strerror(code) : error_text_.data();
  if (!departure_) {
    return route_->Unreachable(
        handle(), code,
        lacks_descriptors_ ? "out of file descriptors: raise the limit on open files" : detail);
  }
  if (code == CURLE_TOO_LARGE) return HeadTooLarge();
  if (code == CURLE_WEIRD_SERVER_REPLY || code == CURLE_UNSUPPORTED_PROTOCOL) {
    return Malformed(StrCat("the reply is not HTTP: ", detail));
  }
  return Status(Fault::kBroken, StrCat("the connection broke: ", detail));
}

Status Transfer::Redirect() {
  if (++redirects_ > kMaxRedirects) {
    return Failed(StrCat("more redirects than the limit of ", kMaxRedirects));
  }
  const char* url = nullptr;
  curl_easy_getinfo(handle(), CURLINFO_REDIRECT_URL, &url);
  const Result<std::string> path = route_->PathOf(url == nullptr ? "" : url);
  if (!path) return path.error();
  curl_easy_setopt(handle(), CURLOPT_URL, route_->UrlOf(*path).c_str());
  departure_.reset();
  head_lines_ = head_bytes_ = 0;
  has_head_ = redirected_ = false;
  return {};
}

Status Transfer::TimedOut() const {
  if (departure_) return {Fault::kTimeout, "no complete reply in time"};
  return route_->Unreachable(handle(), CURLE_OPERATION_TIMEDOUT, "no connection in time");
}

}  // namespace skiff::client

// nghttp2 ends a connection whose peer sends a head of more than nine frames (144 KiB), and libcurl
// has no option for that. Its call finds this definition before nghttp2's own.
// NOLINTNEXTLINE(readability-identifier-naming): the name is nghttp2's.
extern "C" int nghttp2_option_new(void** options) {
  // Twice our limit, so that a head which is too large fails only its own stream.
  constexpr size_t kFrames = 2 * skiff::client::kMaxHeaderBytes / (size_t{16} << 10U);
  const auto make = reinterpret_cast<int (*)(void**)>(dlsym(RTLD_NEXT, "nghttp2_option_new"));
  const auto set_limit = reinterpret_cast<void (*)(void*, size_t)>(
      dlsym(RTLD_NEXT, "nghttp2_option_set_max_continuations"));
  const int error = make(options);
  if (error == 0) set_limit(*options, kFrames);
  return error;
}
