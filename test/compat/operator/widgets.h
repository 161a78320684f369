#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <vector>

#include "pkg/api/meta.h"
#include "pkg/client/transport.h"

namespace acme {

struct Widget : skiff::api::WholeObject {
  static inline const skiff::api::Resource kResource{
      .group = "acme.test", .version = "v1", .plural = "widgets", .kind = "Widget"};

  skiff::Symbol colour;

  static void Describe(auto& f, auto& widget) {
    WholeObject::Describe(f, widget);
    f.Nested(2, "spec", [&](auto& spec) { spec.Field(1, "colour", widget.colour); });
  }
  bool operator==(const Widget&) const = default;
};

// Lists the red Widget shop/first, and sends each watch the events since its version. It overrides
// only what a Transport of v0.1.0 had to, and its watches block their caller.
class WidgetServer final : public skiff::client::Transport {
 public:
  void Announce(std::string_view type, std::string_view name, std::string_view colour);
  // Each as "METHOD PATH BODY".
  std::vector<std::string> Writes();

  skiff::Status Exchange(const skiff::client::HttpRequest& request,
                         const skiff::client::ReplyHandler& handler,
                         const std::stop_token& stop) override;
  std::string host() const override { return "widgets:443"; }

 private:
  std::string Answer(const skiff::client::HttpRequest& request);

  std::mutex mutex_;
  std::condition_variable_any announced_;
  std::vector<std::string> events_;  // The first has the version 2.
  std::vector<std::string> writes_;
};

}  // namespace acme
