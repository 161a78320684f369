#include "pkg/controller/workloads/statefulset/members.h"

#include <algorithm>

#include "pkg/base/strings.h"
#include "pkg/controller/workloads/pod_template.h"

namespace skiff::controller::statefulset {
namespace {

constexpr Ordinal kOrdinalLimit = Ordinal{1} << 31U;
constexpr std::string_view kNameLabel = "statefulset.kubernetes.io/pod-name";

bool IsDigits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

// The rounding in a revision can push a number past 64 bits, which the server would refuse.
void ClampNumbers(JsonValue& value) {
  if (JsonValue::Object* members = value.AsObject()) {
    for (auto& [key, member] : *members) ClampNumbers(member);
  } else if (JsonValue::Array* items = value.AsArray()) {
    for (JsonValue& item : *items) ClampNumbers(item);
  } else if (value.AsString() == nullptr) {
    const std::string text = value.ToJson().text();
    const bool negative = text.starts_with('-');
    if (IsDigits(text.substr(negative ? 1 : 0)) && !ParseNumber<std::int64_t>(text)) {
      value = Json(negative ? INT64_MIN : INT64_MAX);
    }
  }
}

JsonValue Volumes(const api::StatefulSet& set, const Symbol& pod, const JsonValue& of_template) {
  JsonValue volumes = Json::Array();
  JsonValue::Array& all = *volumes.AsArray();
  const auto add = [&](const JsonValue& volume) {
    const auto is_namesake = [&](const JsonValue& each) { return each["name"] == volume["name"]; };
    if (std::ranges::none_of(all, is_namesake)) all.push_back(volume);
  };
  for (const auto& [name] : set.claim_templates) {
    const Json claim = Json::Object({{"claimName", StrCat(name, '-', pod)}});
    add(Json::Object({{"name", name}, {"persistentVolumeClaim", claim}}));
  }
  if (const JsonValue::Array* own = of_template.AsArray()) std::ranges::for_each(*own, add);
  return volumes;
}

}  // namespace

std::optional<NumberedName> ParseName(std::string_view name) {
  const size_t dash = name.rfind('-');
  if (dash == std::string_view::npos) return std::nullopt;
  const std::string_view digits = name.substr(dash + 1);
  if (!IsDigits(digits) || (digits.size() > 1 && digits[0] == '0')) return std::nullopt;
  return NumberedName{name.substr(0, dash), ParseNumber<Ordinal>(digits).value_or(INT64_MAX)};
}

Ordinal EndOfWanted(const api::StatefulSet& set) {
  return std::min(Ordinal{set.first_ordinal} + set.replicas, kOrdinalLimit);
}

api::ObjectKey PodKey(const api::StatefulSet& set, Ordinal ordinal) {
  return {.ns = set.meta.ns, .name = StrCat(set.meta.name, '-', ordinal)};
}

std::vector<Symbol> ClaimStems(const api::StatefulSet& set) {
  std::vector<Symbol> stems;
  for (const auto& [name] : set.claim_templates) {
    Symbol stem = StrCat(name, '-', set.meta.name);
    if (!std::ranges::contains(stems, stem)) stems.push_back(std::move(stem));
  }
  return stems;
}

std::vector<api::ObjectKey> ClaimKeys(const api::StatefulSet& set, Ordinal ordinal) {
  std::vector<api::ObjectKey> keys;
  for (const Symbol& stem : ClaimStems(set)) {
    keys.push_back({.ns = set.meta.ns, .name = StrCat(stem, '-', ordinal)});
  }
  return keys;
}

workloads::Claim PlanMembership(const api::StatefulSet& set, const api::Pod& pod) {
  using workloads::Claim;
  const Claim claim = workloads::PlanClaim(set, pod.meta, pod.labels);
  if (const auto name = ParseName(pod.meta.name); name && set.meta.name == name->stem) {
    return name->ordinal < kOrdinalLimit ? claim : Claim::kIgnore;
  }
  const bool controlled = claim == Claim::kKeep || claim == Claim::kRelease;
  return controlled && !set.meta.terminating() ? Claim::kRelease : Claim::kIgnore;
}

bool HasItsNameLabel(const api::Pod& pod) { return pod.labels.Get(kNameLabel) == pod.meta.name; }

Json IdentityLabels(const api::StatefulSet& set, Ordinal ordinal) {
  return Json::Object(
      {{kNameLabel, PodKey(set, ordinal).name}, {"apps.kubernetes.io/pod-index", StrCat(ordinal)}});
}

bool MountsItsClaims(const api::StatefulSet& set, const api::Pod& pod) {
  return std::ranges::all_of(set.claim_templates, [&](const api::ClaimTemplate& claim) {
    return std::ranges::any_of(pod.volumes, [&](const api::PodVolume& volume) {
      return volume.kind == api::PodVolume::Kind::kClaim && volume.name == claim.name &&
             volume.source == StrCat(claim.name, '-', pod.meta.name);
    });
  });
}

Result<JsonValue> MakePod(const api::StatefulSet& set, Ordinal ordinal,
                          const JsonValue& pod_template, const Symbol& revision) {
  Result<JsonValue> pod =
      workloads::PodFromTemplate(pod_template, api::StatefulSet::kResource, set.meta);
  if (!pod) return pod;
  const Symbol name = PodKey(set, ordinal).name;
  JsonValue& labels = pod->Edit("metadata").Set("name", Json(name)).Edit("labels");
  const JsonValue identity = IdentityLabels(set, ordinal).Set(api::kRevisionHashLabel, revision);
  for (const auto& [key, value] : *identity.AsObject()) labels.Set(key, value);

  JsonValue& spec = pod->Edit("spec");
  ClampNumbers(spec);
  spec.Set("hostname", Json(name)).Set("subdomain", Json(set.service_name));
  spec.Set("volumes", Volumes(set, name, spec["volumes"]));
  return pod;
}

JsonValue MakeClaim(const api::StatefulSet& set, const JsonValue& json, const api::ObjectKey& key) {
  JsonValue claim;
  // Of two templates with one name, the last counts.
  for (size_t index = 0; index < set.claim_templates.size(); ++index) {
    if (StrCat(set.claim_templates[index].name, '-', set.meta.name) == ParseName(key.name)->stem) {
      claim = json["spec"]["volumeClaimTemplates"].AsArray()->at(index);
    }
  }
  claim.Set("apiVersion", Json("v1")).Set("kind", Json("PersistentVolumeClaim"));
  JsonValue& metadata = claim.Edit("metadata");
  metadata.Set("name", Json(key.name)).Set("namespace", Json(key.ns));
  for (const auto& [label, value] : set.selector.pairs) {
    metadata.Edit("labels").Set(label, Json(value));
  }
  return claim;
}

}  // namespace skiff::controller::statefulset
