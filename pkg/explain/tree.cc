#include "pkg/explain/tree.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "pkg/api/namespace.h"
#include "pkg/base/strings.h"
#include "pkg/explain/words.h"

namespace skiff::explain {
namespace {

constexpr std::string_view kRepeated = "repeated";

struct Edge {
  const Item* child = nullptr;
  Relation relation = Relation::kDependent;
  bool waits = false;  // The parent's deletion waits for the child.
};

class Grower {
 public:
  Grower(const Family& family, const Item& subject, Judge& judge, const OnCause& on_cause)
      : family_(family),
        snapshot_(family.snapshot()),
        subject_(subject),
        on_cause_(on_cause),
        causes_(family, judge) {}

  Tree Grow() && {
    PlaceDescent();
    AddPlaced(subject_, 0, Relation::kSubject);
    AddOwners();
    AddDescent();
    if (subject_.meta().terminating() && subject_.As<api::Namespace>() != nullptr) AddBrokenApis();
    if (tree_.culprit) tree_.rows[tree_.culprit->row].named = true;
    tree_.dependents = places_.size() - 1;
    return std::move(tree_);
  }

 private:
  // Where an object is shown in full. Under any other parent it is only named.
  struct Place {
    const Item* parent = nullptr;
    Relation relation = Relation::kSubject;
    size_t level = 0;
    bool holds = false;
  };

  std::vector<Edge> EdgesOf(const Item& item) const {
    std::vector<Edge> edges;
    for (const Item* content : family_.ContentsOf(item)) {
      edges.push_back({.child = content, .relation = Relation::kContent, .waits = true});
    }
    const bool waiting = gc::IsWaiting(item.meta());
    for (const Dependent& dependent : family_.DependentsOf(item)) {
      edges.push_back({.child = dependent.item, .waits = waiting && dependent.blocking()});
    }
    std::ranges::stable_partition(edges, &Edge::waits);
    return edges;
  }

  // What holds the deletion goes first, so that each such object hangs on a chain that holds.
  void PlaceDescent() {
    std::vector<const Item*> placed{&subject_};
    places_[placed.front()] = {.holds = placed.front()->meta().terminating()};
    for (const bool holding : {true, false}) {
      for (size_t next = 0; next < placed.size();) {
        const Item* parent = placed[next++];
        const size_t level = places_.at(parent).level + 1;
        for (const Edge& edge : EdgesOf(*parent)) {
          if (holding && !edge.waits) continue;
          const Place place{
              .parent = parent, .relation = edge.relation, .level = level, .holds = holding};
          if (places_.emplace(edge.child, place).second) placed.push_back(edge.child);
        }
      }
    }
  }

  std::string DescribeLive(const Item& item) const {
    const gc::Action action = family_.ActionOn(item).value_or(gc::Action());
    if (!action.propagation.empty()) return "live, but the collector will delete it";
    return action.new_owners ? "live; the collector will drop its stale owner references" : "live";
  }

  Row RowOf(const Item& item, size_t parent, Relation relation) const {
    const api::ObjectMeta& meta = item.meta();
    Row row{.parent = parent,
            .relation = relation,
            .object = item.identity(),
            .state = meta.terminating() ? "terminating" : "live",
            .finalizers = meta.finalizers};
    if (!meta.terminating()) {
      row.detail = DescribeLive(item);
      return row;
    }
    row.detail = "terminating";
    // Without its grace period, a pod's deletionTimestamp does not tell since when.
    if (item.typed || item.resource->Name() != "pods") {
      row.detail += " for " + Rough(TerminatingFor(item, snapshot_.now));
    }
    return row;
  }

  void AddRepeated(const Item& item, size_t parent, Relation relation) {
    tree_.rows.push_back({.parent = parent,
                          .relation = relation,
                          .object = item.identity(),
                          .state = kRepeated,
                          .detail = &item == &subject_ ? "closes a cycle" : "shown elsewhere"});
  }

  void Blame(Cause cause, size_t level) {
    Row& row = tree_.rows.back();
    row.cause = true;
    row.state = cause.state;
    row.detail = row.detail.empty() ? cause.condition : StrCat(row.detail, ", ", cause.condition);
    if (on_cause_) on_cause_(cause, tree_.rows);
    const std::optional<Culprit>& best = tree_.culprit;
    // Every member of a cycle is as deep as any other.
    const bool deeper = best && level > best->level && best->cause.state != "cycle";
    if (!best || cause.urgency > best->cause.urgency ||
        (cause.urgency == best->cause.urgency && deeper)) {
      tree_.culprit = {.cause = std::move(cause), .row = tree_.rows.size() - 1, .level = level};
    }
  }

  void AddPlaced(const Item& item, size_t parent, Relation relation) {
    const Place& place = places_.at(&item);
    Row& row = tree_.rows.emplace_back(RowOf(item, parent, relation));
    row.holds = place.holds;
    if (!place.holds) return;
    if (!item.meta().terminating()) row.detail.clear();
    if (std::optional<Cause> cause = causes_.Of(item, place.parent)) {
      Blame(std::move(*cause), place.level);
    } else if (!item.meta().terminating()) {
      row.detail = "to be deleted once the pods are gone";
    } else if (gc::IsWaiting(item.meta())) {
      row.detail += ", waiting for its dependents (foregroundDeletion)";
    }
  }

  void AddOwners() {
    std::vector<std::pair<Owner, size_t>> pending;
    const auto push_owners = [&](const Item& item, size_t row) {
      std::vector<Owner> owners = family_.OwnersOf(item);
      for (; !owners.empty(); owners.pop_back())
        pending.emplace_back(std::move(owners.back()), row);
    };
    std::unordered_set<const Item*> shown{&subject_};
    push_owners(subject_, 0);
    while (!pending.empty()) {
      const auto [owner, parent] = std::move(pending.back());
      pending.pop_back();
      if (owner.item == nullptr) {
        tree_.rows.push_back({.parent = parent,
                              .relation = Relation::kOwner,
                              .object = owner.identity,
                              .state = owner.state,
                              .detail = owner.condition});
      } else if (shown.insert(owner.item).second) {
        tree_.rows.push_back(RowOf(*owner.item, parent, Relation::kOwner));
        push_owners(*owner.item, tree_.rows.size() - 1);
      } else {
        AddRepeated(*owner.item, parent, Relation::kOwner);
      }
    }
  }

  void AddDescent() {
    std::vector<std::tuple<Edge, const Item*, size_t>> pending;
    const auto push_children = [&](const Item& item, size_t row) {
      for (std::vector<Edge> edges = EdgesOf(item); !edges.empty(); edges.pop_back()) {
        pending.emplace_back(edges.back(), &item, row);
      }
    };
    std::unordered_set<const Item*> shown;
    push_children(subject_, 0);
    while (!pending.empty()) {
      const auto [edge, parent, row] = pending.back();
      pending.pop_back();
      const Place& place = places_.at(edge.child);
      if (place.parent == parent && shown.insert(edge.child).second) {
        AddPlaced(*edge.child, row, edge.relation);
        push_children(*edge.child, tree_.rows.size() - 1);
      } else if (place.relation != Relation::kContent) {
        AddRepeated(*edge.child, row, edge.relation);
      }
    }
  }

  void AddBrokenApis() {
    for (const BrokenApi& api : snapshot_.broken_apis) {
      tree_.rows.push_back({.relation = Relation::kApi,
                            .object = {.api_version = "apiregistration.k8s.io/v1",
                                       .kind = "APIService",
                                       .name = api.api_service},
                            .holds = true});
      Blame(BrokenApiCause(api), 1);
    }
  }

  const Family& family_;
  const Snapshot& snapshot_;
  const Item& subject_;
  const OnCause& on_cause_;
  Causes causes_;
  std::unordered_map<const Item*, Place> places_;
  Tree tree_;
};

}  // namespace

Tree GrowTree(const Family& family, const Item& subject, Judge& judge, const OnCause& on_cause) {
  return Grower(family, subject, judge, on_cause).Grow();
}

void Graft(std::vector<Row>& rows, size_t parent, const Finding& finding, size_t from) {
  for (size_t i = from; i < finding.chain.size(); ++i) {
    const Step& step = finding.chain[i];
    size_t at = parent + 1;
    const auto is_step = [&](const Row& row) {
      return row.parent == parent && row.relation != Relation::kOwner && row.object == step.object;
    };
    // Depth first, so the rows below `parent` end where one hangs higher up.
    while (at < rows.size() && rows[at].parent >= parent && !is_step(rows[at])) ++at;
    if (at == rows.size() || !is_step(rows[at])) {
      for (Row& row : rows) row.parent += row.parent >= at ? 1 : 0;
      rows.insert(rows.begin() + static_cast<std::ptrdiff_t>(at),
                  {.parent = parent,
                   .relation = Relation::kAwaited,
                   .object = step.object,
                   .state = !step.object.uid.empty()       ? "live"
                            : finding.problem == "missing" ? "gone"
                                                           : "unread"});
    }
    Row& row = rows[at];
    const bool last = i + 1 == finding.chain.size();
    row.detail =
        last && !finding.reason.empty() ? StrCat(step.phrase, ": ", finding.reason) : step.phrase;
    row.problem = finding.problem;
    row.cause = row.cause || last;
    row.named = true;
    parent = at;
  }
}

}  // namespace skiff::explain
