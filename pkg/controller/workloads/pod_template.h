#pragma once

#include "pkg/api/meta.h"
#include "pkg/base/json_value.h"

namespace skiff::controller::workloads {

// A pod for that owner to create. The template's spec is copied unread, so that no field is lost,
// however new. Of its metadata only labels, annotations and finalizers count.
Result<JsonValue> PodFromTemplate(const JsonValue& pod_template, const api::Resource& resource,
                                  const api::ObjectMeta& owner);

}  // namespace skiff::controller::workloads
