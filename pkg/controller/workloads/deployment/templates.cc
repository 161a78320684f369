#include "pkg/controller/workloads/deployment/templates.h"

#include "pkg/api/codec.h"
#include "pkg/api/quantity.h"
#include "pkg/base/strings.h"
#include "pkg/controller/ownership.h"
#include "pkg/controller/workloads/deployment/plan.h"

namespace skiff::controller::deployment {
namespace {

constexpr size_t kMaxNameLength = 253;

// Any other `{}` means something, as in `emptyDir: {}`.
void DropWhatMeansNothing(JsonValue& value) {
  if (JsonValue::Array* items = value.AsArray()) {
    for (JsonValue& item : *items) DropWhatMeansNothing(item);
  } else if (JsonValue::Object* members = value.AsObject()) {
    for (auto& [key, member] : *members) DropWhatMeansNothing(member);
    std::erase_if(*members, [](const auto& entry) {
      const auto& [key, member] = entry;
      const bool empty = member.AsObject() != nullptr && member.AsObject()->empty();
      return member.IsNull() || (empty && (key == "labels" || key == "metadata"));
    });
  }
}

JsonValue Essence(JsonValue pod_template) {
  pod_template.Edit("metadata").Edit("labels").Erase(api::kTemplateHashLabel);
  DropWhatMeansNothing(pod_template);
  return pod_template;
}

bool IsQuantity(std::string_view grandparent, std::string_view parent, std::string_view key) {
  return (grandparent == "resources" && (parent == "limits" || parent == "requests")) ||
         parent == "overhead" || (parent == "emptyDir" && key == "sizeLimit") ||
         (parent == "resourceFieldRef" && key == "divisor");
}

void SpellQuantitiesAlike(JsonValue& value, std::string_view parent, std::string_view name) {
  if (JsonValue::Array* items = value.AsArray()) {
    for (JsonValue& item : *items) SpellQuantitiesAlike(item, parent, name);
  } else if (JsonValue::Object* members = value.AsObject()) {
    for (auto& [key, member] : *members) {
      if (member.AsString() == nullptr) {
        SpellQuantitiesAlike(member, name, key);
      } else if (IsQuantity(parent, name, key)) {
        if (const auto amount = api::ExactAmount(*member.AsString())) member = Json(*amount);
      }
    }
  }
}

JsonValue Comparable(const JsonValue& pod_template) {
  JsonValue essence = Essence(pod_template);
  SpellQuantitiesAlike(essence.Edit("spec"), {}, "spec");
  return essence;
}

}  // namespace

bool AreEqualTemplates(const JsonValue& a, const JsonValue& b) {
  return Comparable(a) == Comparable(b);
}

std::string HashTemplate(const JsonValue& pod_template, std::int64_t collisions) {
  std::uint32_t hash = 2166136261U;  // FNV-1a
  for (const char byte : StrCat(Essence(pod_template).ToJson().text(), collisions)) {
    hash = (hash ^ static_cast<unsigned char>(byte)) * 16777619U;
  }
  std::string text = StrCat(hash);
  for (char& digit : text) digit = "456789bcdf"[digit - '0'];
  return text;
}

std::string NameOfSet(std::string_view deployment, std::string_view hash) {
  std::string_view stem = deployment.substr(0, kMaxNameLength - hash.size() - 1);
  // No part of a name may begin with a dash.
  if (stem.ends_with('.')) stem.remove_suffix(1);
  return StrCat(stem, '-', hash);
}

JsonValue MakeSet(const api::Deployment& deployment, const JsonValue& json, std::string_view hash,
                  std::int32_t size, std::int64_t revision) {
  const Json owner = api::ToJson(ControllerReference(api::Deployment::kResource, deployment.meta));
  JsonValue set = Json::Object(
      {{"apiVersion", api::ReplicaSet::kResource.ApiVersion()},
       {"kind", api::ReplicaSet::kResource.kind},
       {"metadata", Json::Object({{"name", NameOfSet(deployment.meta.name, hash)},
                                  {"ownerReferences", Json::Array({owner})}})},
       {"spec",
        Json::Object({{"replicas", size}, {"minReadySeconds", deployment.min_ready_seconds}})}});
  JsonValue& spec = set.Edit("spec");
  spec.Set("selector", json["spec"]["selector"]).Set("template", TemplateOf(json));
  spec.Edit("selector").Edit("matchLabels").Set(api::kTemplateHashLabel, Json(hash));
  JsonValue& labels = spec.Edit("template").Edit("metadata").Edit("labels");
  set.Edit("metadata").Set("labels", labels.Set(api::kTemplateHashLabel, Json(hash)));

  JsonValue& annotations = set.Edit("metadata").Edit("annotations");
  for (const auto& [key, value] : deployment.annotations) {
    if (IsHandedOn(key)) annotations.Set(key, Json(value));
  }
  for (const auto& [key, value] : SizeAnnotations(deployment)) annotations.Set(key, Json(value));
  annotations.Set(kRevision, Json(StrCat(revision)));
  return set;
}

bool SelectsItsSet(const api::Deployment& deployment, const JsonValue& set) {
  std::vector<api::StringMap::Entry> labels;
  for (const auto& [key, value] : *set["metadata"]["labels"].AsObject()) {
    if (value.AsString() != nullptr) labels.push_back({key, *value.AsString()});
  }
  return deployment.selector.Matches(api::StringMap(std::move(labels)));
}

}  // namespace skiff::controller::deployment
