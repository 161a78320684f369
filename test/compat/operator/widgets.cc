#include "test/compat/operator/widgets.h"

#include "pkg/api/codec_templates.h"
#include "pkg/base/strings.h"

namespace skiff::api {

template const ObjectType& TypeOf<acme::Widget>();
template Json ToJson(const acme::Widget&);

}  // namespace skiff::api

namespace acme {
namespace {

using skiff::Status;
using skiff::StrCat;

std::string WidgetJson(std::string_view name, std::string_view colour, size_t version) {
  Widget widget;
  widget.meta.ns = "shop";
  widget.meta.name = name;
  widget.meta.uid = name;
  widget.meta.resource_version = std::to_string(version);
  widget.colour = colour;
  return skiff::api::ToJson(widget).text();
}

}  // namespace

void WidgetServer::Announce(std::string_view type, std::string_view name, std::string_view colour) {
  const std::scoped_lock lock(mutex_);
  events_.push_back(StrCat(R"({"type":")", type, R"(","object":)",
                           WidgetJson(name, colour, events_.size() + 2), "}\n"));
  announced_.notify_all();
}

std::vector<std::string> WidgetServer::Writes() {
  const std::scoped_lock lock(mutex_);
  return writes_;
}

std::string WidgetServer::Answer(const skiff::client::HttpRequest& request) {
  const std::string_view path = request.path.substr(0, request.path.find('?'));
  std::string first = WidgetJson("first", "red", 1);
  if (request.method != "GET") {
    const std::scoped_lock lock(mutex_);
    writes_.push_back(StrCat(request.method, ' ', request.path, ' ', request.body));
  } else if (path == "/api" || path == "/apis") {
    return StrCat(
        R"({"kind":"APIGroupDiscoveryList","apiVersion":"apidiscovery.k8s.io/v2","items":[)",
        R"({"metadata":{"name":")", path == "/api" ? "" : "acme.test",
        R"("},"versions":[{"version":"v1","resources":[{"resource":"widgets",)",
        R"("responseKind":{"kind":"Widget"},"scope":"Namespaced","verbs":["list"]}]}]}]})");
  } else if (path.ends_with("/widgets")) {
    return StrCat(R"({"kind":"WidgetList","metadata":{"resourceVersion":"1"},"items":[)", first,
                  "]}");
  }
  return first;
}

Status WidgetServer::Exchange(const skiff::client::HttpRequest& request,
                              const skiff::client::ReplyHandler& handler,
                              const std::stop_token& stop) {
  if (request.before_send) {
    if (Status refusal = request.before_send(); !refusal.ok()) return refusal;
  }
  const bool discovery = request.path == "/api" || request.path == "/apis";
  Status status = handler.on_head(
      {.code = 200,
       .content_type =
           StrCat("application/json",
                  discovery ? ";g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList" : "")});
  if (!status.ok()) return status;
  if (!request.long_lived) return handler.on_data(Answer(request));

  constexpr std::string_view kParameter = "resourceVersion=";
  const std::string since(request.path.substr(request.path.find(kParameter) + kParameter.size()));
  for (size_t next = std::stoul(since) - 1; status.ok(); ++next) {
    std::unique_lock lock(mutex_);
    if (!announced_.wait(lock, stop, [&] { return next < events_.size(); })) {
      return skiff::Cancelled();
    }
    const std::string event = events_[next];
    lock.unlock();
    status = handler.on_data(event);
  }
  return status;
}

}  // namespace acme
