#include "pkg/controller/workloads/pod_template.h"

#include "pkg/api/codec.h"
#include "pkg/base/strings.h"
#include "pkg/controller/ownership.h"

namespace skiff::controller::workloads {

Result<JsonValue> PodFromTemplate(const JsonValue& pod_template, const api::Resource& resource,
                                  const api::ObjectMeta& owner) {
  const JsonValue& source = pod_template["metadata"];
  const JsonValue::Object* labels = source["labels"].AsObject();
  if (labels == nullptr || labels->empty()) return Failed("unable to create pods, no labels");
  JsonValue metadata = Json::Object(
      {{"generateName", StrCat(owner.name, '-')},
       {"ownerReferences", Json::Array({api::ToJson(ControllerReference(resource, owner))})}});
  for (const std::string_view key : {"labels", "annotations", "finalizers"}) {
    if (!source[key].IsNull()) metadata.Set(key, source[key]);
  }
  JsonValue pod = Json::Object({{"apiVersion", "v1"}, {"kind", "Pod"}});
  pod.Set("metadata", std::move(metadata)).Set("spec", pod_template["spec"]);
  return pod;
}

}  // namespace skiff::controller::workloads
