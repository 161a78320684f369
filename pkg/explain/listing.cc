#include "pkg/explain/listing.h"

#include <algorithm>
#include <unordered_set>

#include "pkg/base/strings.h"
#include "pkg/explain/explain.h"
#include "pkg/explain/tree.h"
#include "pkg/explain/words.h"

namespace skiff::explain {
namespace {

constexpr size_t kNamesOfAKind = 3;

// "Deployment shop/web, Pod shop/a, Pod shop/b, Pod shop/c and 37 more of that kind"
std::string Enumerate(const std::vector<gc::ObjectIdentity>& objects) {
  std::map<std::pair<bool, Symbol>, std::vector<const gc::ObjectIdentity*>> by_kind;  // Pods last.
  for (const gc::ObjectIdentity& object : objects)
    by_kind[{object.kind == "Pod", object.kind}].push_back(&object);
  std::vector<std::string> names;
  for (const auto& [kind, all] : by_kind) {
    for (size_t i = 0; i < std::min(all.size(), kNamesOfAKind); ++i)
      names.push_back(all[i]->ToString());
    if (all.size() > kNamesOfAKind)
      names.back() += StrCat(" and ", all.size() - kNamesOfAKind, " more of that kind");
  }
  return Join(names, ", ");
}

// Whether the answer about its controller covers it.
bool IsCovered(const Record& record) {
  const api::OwnerReference* owner = record.controller();
  if (owner == nullptr) return false;
  if (record.resource == &kinds::kPods) return record.finished();
  return (record.resource == &kinds::kReplicaSets && owner->kind == "Deployment") ||
         (record.resource == &kinds::kJobs && owner->kind == "CronJob");
}

class Lister {
 public:
  Lister(const Snapshot& snapshot, Judge& judge) : snapshot_(snapshot), judge_(judge) {}

  // How many objects were judged.
  size_t AddAll(const api::Resource& kind, const client::Selection& selection, bool covered_too) {
    size_t judged = 0;
    for (const Record* record : judge_.cluster().List(kind, selection.ns, selection.labels)) {
      if (record->meta.terminating() || (!covered_too && IsCovered(*record))) continue;
      const Finding finding = judge_.Of(*record);
      if (finding.health != Health::kUnjudged && finding.health != Health::kUnknown) ++judged;
      if (!finding.troubled()) continue;
      Group& group = GroupOf(finding);
      for (const Step& step : finding.chain) {
        const bool between =
            step.object.kind == "ReplicaSet" && finding.chain[0].object.kind != "ReplicaSet";
        if (!between) group.held.insert(step.object);
      }
    }
    return judged;
  }

  void AddDeletions() {
    const Family family(snapshot_);
    std::vector<const Item*> subjects = snapshot_.Subjects();
    // The top of a chain first, so that the chain is followed once.
    std::ranges::stable_partition(subjects, [&](const Item* item) {
      return std::ranges::none_of(item->meta().owners, [&](const api::OwnerReference& owner) {
        return gc::IsBlocking(owner) && family.FindWaiting(owner.uid) != nullptr;
      });
    });
    std::unordered_set<Symbol> seen;
    for (const Item* subject : subjects) {
      if (seen.contains(subject->meta().uid)) continue;
      const Tree tree =
          GrowTree(family, *subject, judge_, [&](const Cause& cause, const std::vector<Row>& rows) {
            Group& group = GroupOf(cause, rows.back());
            for (size_t at = rows.size() - 1; group.held.insert(rows[at].object).second;)
              at = rows[at].parent;
            group.held.insert(rows[0].object);
          });
      for (const Row& row : tree.rows) {
        if (row.holds) seen.insert(row.object.uid);
      }
    }
  }

  std::vector<RootCause> Finish() && {
    std::vector<RootCause> causes;
    causes.reserve(groups_.size());
    for (auto& [key, group] : groups_) {
      RootCause& cause = causes.emplace_back(std::move(group.cause));
      // One that was only named in a message has no UID.
      std::erase_if(group.held, [&](const gc::ObjectIdentity& object) {
        return object.kind == cause.object.kind && object.key() == cause.object.key();
      });
      cause.held.assign(group.held.begin(), group.held.end());
      group.held.clear();
      std::ranges::sort(cause.held, {}, [](const gc::ObjectIdentity& object) {
        return std::pair(object.kind, object.key());
      });
      if (!cause.held.empty())
        cause.advice.verdict += StrCat(" That holds up ", Enumerate(cause.held), '.');
    }
    std::ranges::stable_sort(causes, std::greater(), [](const RootCause& cause) {
      return std::pair(cause.health, cause.held.size());
    });
    return causes;
  }

 private:
  struct Group {
    RootCause cause{.health = Health::kUnjudged};
    std::set<gc::ObjectIdentity> held;
  };

  // Each is worded after the first of its most troubled members.
  Group& GroupOf(const Finding& finding) {
    // What could not be read is the same for all.
    Group& group = groups_[finding.health == Health::kUnknown ? "unread" : finding.Group()];
    if (finding.health > group.cause.health) {
      group.cause = {.advice = {.verdict = finding.Root({}) + '.',
                                .next_step = finding.next_step,
                                .command = finding.command},
                     .health = finding.health,
                     .problem = finding.problem,
                     .object = finding.chain.back().object};
    }
    return group;
  }

  Group& GroupOf(const Cause& cause, const Row& row) {
    if (cause.below) {
      Finding below = *cause.below;
      if (cause.state == "webhook") below.health = Health::kStuck;
      return GroupOf(below);
    }
    const bool api = row.relation == Relation::kApi;
    const auto same_api =
        api ? judge_.Of(kinds::kApiServices, row.object.key()) : Finding{.health = Health::kFine};
    if (same_api.health == Health::kStuck) return GroupOf(same_api);
    Group& group =
        groups_[cause.group.empty() ? StrCat(api ? row.object.name : Symbol(), cause.condition)
                                    : cause.group];
    if (HealthOf(cause) > group.cause.health) {
      group.cause = {
          .advice = {.verdict = StrCat(row.object.ToString(),
                                       api ? " is " : " is not gone yet: it is ", cause.condition,
                                       '.', cause.remark.empty() ? "" : " ", cause.remark),
                     .next_step = cause.next_step,
                     .command = cause.command},
          .health = HealthOf(cause),
          .problem = cause.state,
          .object = row.object};
    }
    return group;
  }

  const Snapshot& snapshot_;
  Judge& judge_;
  std::map<std::string, Group> groups_;
};

bool IsServed(const client::Discovery& discovery, const api::Resource& kind) {
  return std::ranges::contains(discovery.served, kind, &client::ServedResource::resource);
}

}  // namespace

Listing ListStuck(const Snapshot& deletions, Judge& judge, const std::optional<api::Resource>& type,
                  const client::Selection& selection) {
  judge.SkipCostlyRemarks();
  Lister lister(deletions, judge);
  std::vector<std::string> tally;
  for (const api::Resource* kind : Judge::Kinds()) {
    if (type && type->Name() != kind->Name()) continue;
    if ((!kind->namespaced && !selection.ns.empty()) || !IsServed(deletions.discovery, *kind))
      continue;
    const size_t judged = lister.AddAll(*kind, selection, type.has_value());
    if (judged > 0) tally.push_back(Count(judged, kind->kind));
  }
  lister.AddDeletions();

  Listing listing{.causes = std::move(lister).Finish(),
                  .gaps = AllGaps(deletions, judge.cluster())};
  const auto count = [&](Health health) {
    return static_cast<size_t>(std::ranges::count(listing.causes, health, &RootCause::health));
  };
  const std::string where =
      StrCat(type ? " among the " + type->Name() : "",
             selection.ns.empty() ? " in the cluster" : StrCat(" in namespace ", selection.ns),
             selection.labels.empty() ? "" : " with the labels " + selection.labels);
  listing.verdict =
      count(Health::kStuck) == 0
          ? StrCat("No fault was found in what was checked", where)
          : StrCat(Count(count(Health::kStuck), "root cause"), " of what is stuck", where);
  if (const size_t passing = count(Health::kPassing); passing > 0) {
    listing.verdict += StrCat("; ", Count(passing, "wait"), " may yet end unaided");
  }
  listing.verdict += listing.gaps.empty() ? "." : ". This answer is partial.";
  listing.checked = StrCat("Checked: ", Join(tally, ", "), tally.empty() ? "" : ", and ",
                           "every deletion", type ? " of that kind" : "",
                           ". Whether any other object does its job was not judged.");
  return listing;
}

}  // namespace skiff::explain
