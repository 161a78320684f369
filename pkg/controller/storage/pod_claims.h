#pragma once

#include "pkg/api/codec.h"
#include "pkg/api/pod.h"
#include "pkg/base/json_value.h"
#include "pkg/controller/ownership.h"

namespace skiff::controller::storage {

// A claim, of a volume or of devices, that the pod controls. It has the template's labels,
// annotations and whole `spec`, and no name yet.
inline JsonValue ClaimFromTemplate(const api::Resource& resource, const JsonValue& claim_template,
                                   const api::ObjectMeta& pod) {
  JsonValue claim = Json::Object({{"apiVersion", resource.ApiVersion()}, {"kind", resource.kind}});
  claim.Set("spec", claim_template["spec"]);
  JsonValue& metadata = claim.Edit("metadata");
  metadata.Set("namespace", Json(pod.ns));
  metadata.Set("ownerReferences",
               Json::Array({api::ToJson(ControllerReference(api::Pod::kResource, pod))}));
  for (const char* field : {"labels", "annotations"}) {
    const JsonValue& value = claim_template["metadata"][field];
    if (!value.IsNull()) metadata.Set(field, value);
  }
  return claim;
}

}  // namespace skiff::controller::storage
