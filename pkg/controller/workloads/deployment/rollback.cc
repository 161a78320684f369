#include "pkg/controller/workloads/deployment/rollback.h"

#include <algorithm>

#include "pkg/base/strings.h"
#include "pkg/client/event_recorder.h"
#include "pkg/controller/workloads/deployment/plan.h"
#include "pkg/controller/workloads/deployment/templates.h"

namespace skiff::controller::deployment {
namespace {

constexpr std::string_view kNotFound = "DeploymentRollbackRevisionNotFound";

std::int64_t SecondHighestRevision(const Sets& sets) {
  std::vector<std::int64_t> revisions{0, 0};
  for (const SetPtr& set : sets.all) revisions.push_back(RevisionOf(*set).value_or(0));
  std::ranges::sort(revisions, std::greater());
  return revisions[1];
}

}  // namespace

Rollback PlanRollback(const api::Deployment& deployment, JsonValue json, const Sets& sets,
                      const Templates& templates) {
  JsonValue& annotations = json.Edit("metadata").Edit("annotations");
  annotations.Erase(kRollbackTo);
  std::int64_t revision = RollbackTarget(deployment).value_or(0);
  if (revision == 0) revision = SecondHighestRevision(sets);
  if (revision == 0) {
    return {std::move(json), client::kWarning, kNotFound, "Unable to find last revision."};
  }
  const auto found = std::ranges::find_if(
      sets.all, [&](const SetPtr& set) { return RevisionOf(*set) == revision; });
  if (found == sets.all.end()) {
    return {std::move(json), client::kWarning, kNotFound,
            "Unable to find the revision to rollback to."};
  }
  const api::ReplicaSet& target = **found;
  if (*found == sets.New() || AreEqualTemplates(TemplateOf(json), templates.at(target.meta.uid))) {
    return {std::move(json), client::kWarning, "DeploymentRollbackTemplateUnchanged",
            StrCat("The rollback revision contains the same template as current deployment \"",
                   deployment.meta.name, '"')};
  }
  for (const auto& [key, value] : deployment.annotations) {
    if (IsHandedOn(key)) annotations.Erase(key);
  }
  for (const auto& [key, value] : target.annotations) {
    if (IsHandedOn(key)) annotations.Set(key, Json(value));
  }
  JsonValue& restored = json.Edit("spec").Edit("template") = templates.at(target.meta.uid);
  restored.Edit("metadata").Edit("labels").Erase(api::kTemplateHashLabel);
  return {std::move(json), client::kNormal, "DeploymentRollback",
          StrCat("Rolled back deployment \"", deployment.meta.name, "\" to revision ", revision)};
}

}  // namespace skiff::controller::deployment
