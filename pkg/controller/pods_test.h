#pragma once

#include <string>
#include <string_view>

#include "pkg/base/json_writer.h"
#include "pkg/base/strings.h"

namespace skiff::controller {

inline constexpr const char* kPodsPath = "/api/v1/pods";

// A pod in the namespace "shop". Its controller, if any, is the Service of that name.
struct TestPod {
  std::string name = "a";
  int version = 1;
  std::string owner = "web";
  std::string app = "web";
  std::string uid;  // The name, unless given.
  bool terminating = false;

  std::string Text() const {
    Json meta = Json::Object({{"namespace", "shop"},
                              {"name", name},
                              {"uid", uid.empty() ? name : uid},
                              {"resourceVersion", StrCat(version)},
                              {"labels", Json::Object({{"app", app}})}});
    if (terminating) meta.Set("deletionTimestamp", "2030-01-01T00:00:00Z");
    if (!owner.empty()) {
      meta.Set("ownerReferences",
               Json::Array({Json::Object(
                   {{"kind", "Service"}, {"name", owner}, {"uid", owner}, {"controller", true}})}));
    }
    return Json::Object({{"metadata", meta}}).text();
  }
};

}  // namespace skiff::controller
