#pragma once

// Label selectors as text.

#include <optional>
#include <string>
#include <string_view>

#include "pkg/api/label_selector.h"
#include "pkg/base/status.h"

namespace skiff::controller::policy {

// Reads "a=1,b in (x,y),c!=z,!d,e". Blank text gives an empty selector.
Result<api::LabelSelector> ParseSelector(std::string_view text);

// Refuses what older API servers stored unchecked, and what has no query form.
Status CheckSelector(const api::LabelSelector& selector);

// For a request: keys and values are sorted. REQUIRES: CheckSelector.
std::string QueryForm(const api::LabelSelector& selector);

// As kube-controller-manager prints one in messages, which must stay the same under either manager.
std::string DumpForm(const std::optional<api::LabelSelector>& selector);

}  // namespace skiff::controller::policy
