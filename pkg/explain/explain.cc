#include "pkg/explain/explain.h"

#include <algorithm>

#include "pkg/api/namespace.h"
#include "pkg/api/service.h"
#include "pkg/base/strings.h"
#include "pkg/explain/service.h"
#include "pkg/explain/tree.h"
#include "pkg/explain/words.h"

namespace skiff::explain {
namespace {

Advice AdviseOnDeletion(const Snapshot& snapshot, const Tree& tree) {
  const Item& subject = snapshot.subject();
  std::string verdict = StrCat(subject.identity().ToString(), " has been terminating for ",
                               Rough(TerminatingFor(subject, snapshot.now)));
  if (!tree.culprit) {
    return {.verdict = verdict + " because it waits for the objects below, and they for it.",
            .next_step = "Ask about the last of them."};
  }
  const auto& [cause, row, level] = *tree.culprit;
  const Symbol& home = subject.As<api::Namespace>() ? subject.meta().name : subject.meta().ns;
  const std::string who = level == 0 ? "it" : Label(tree.rows[row].object, home);
  const bool dependent = level == 1 && tree.rows[row].relation == Relation::kDependent;
  verdict += StrCat(" because ", dependent ? "its dependent " : "", who,
                    level > 1 ? StrCat(", ", level, " levels down,") : "", " is ", cause.condition,
                    '.', cause.remark.empty() ? "" : " ", cause.remark);
  const auto others = static_cast<size_t>(std::ranges::count_if(tree.rows, [&](const Row& other) {
    return other.cause && !other.named && (other.state != "cycle" || cause.state != "cycle");
  }));
  if (others > 0) verdict += StrCat(" It is also held by ", Count(others, "other object"), '.');
  return {.verdict = verdict, .next_step = cause.next_step, .command = cause.command};
}

std::string ItsOwner(const Item& subject, const Owner& owner) {
  gc::ObjectIdentity named = owner.identity;
  if (!named.ns.empty()) named.ns = subject.meta().ns;
  return StrCat("its owner ", Label(named, subject.meta().ns), " is ", owner.condition);
}

Advice AdviseOnGarbage(const Snapshot& snapshot, const std::vector<Owner>& owners) {
  const Item& subject = snapshot.subject();
  // The surprising one, if there is any.
  auto owner = std::ranges::find(owners, "other-namespace", &Owner::state);
  const bool misplaced = owner != owners.end();
  if (!misplaced) owner = owners.begin();
  return {.verdict = StrCat("The garbage collector will delete ", subject.identity().ToString(),
                            " because ", ItsOwner(subject, *owner),
                            owners.size() > 1 ? ", and no other owner keeps it." : "."),
          .next_step =
              StrCat(misplaced ? "An owner has to be in the same namespace, or cluster-scoped."
                               : "If it stays for over a minute, check that the collector runs.",
                     " To keep the object, remove its owner references now:"),
          .command = RemoveAllOwnersCommand(subject)};
}

// The owner that leads back to the subject, if no ancestor could ever let go of it. Otherwise null.
const Owner* OwnerOnClosedCycle(const Family& family, const std::vector<Owner>& owners) {
  const auto is_live = [](const Owner& owner) { return owner.state == "live"; };
  for (const Item* item : family.AncestryOf(family.snapshot().subject())) {
    const std::vector<Owner> above = family.OwnersOf(*item);
    if (above.empty() || !std::ranges::all_of(above, is_live)) return nullptr;
  }
  const std::vector<const Item*> below = family.Descent();
  const auto found = std::ranges::find_first_of(owners, below, {}, &Owner::item);
  return found == owners.end() ? nullptr : &*found;
}

// The nearest of `item` and its owners, however indirect, that is terminating or garbage, or null.
const Item* LeavingAncestor(const Family& family, const Item& item) {
  for (const Item* ancestor : family.AncestryOf(item)) {
    if (ancestor->meta().terminating() || family.IsGarbage(*ancestor)) return ancestor;
  }
  return nullptr;
}

Advice AdviseOnKept(const Family& family, const std::vector<Owner>& owners, bool drops_owners) {
  const Item& subject = family.snapshot().subject();
  const std::string name = subject.identity().ToString();
  if (const Owner* next = OwnerOnClosedCycle(family, owners)) {
    return {.verdict =
                StrCat(name, " is in an ownership cycle with ",
                       next->item == &subject ? "itself" : Label(next->identity, subject.meta().ns),
                       ": each keeps the next alive, so none is ever collected."),
            .next_step =
                "If none of them is wanted, delete one, and the collector takes the "
                "others with all their dependents:",
            .command = Kubectl("delete", subject)};
  }
  auto keeper = std::ranges::find(owners, "live", &Owner::state);
  if (keeper == owners.end()) {
    keeper = std::ranges::find(owners, gc::OwnerClass::kSolid, &Owner::standing);
  }
  Advice advice{
      .verdict =
          StrCat(name, " is not being deleted, and stays because ", ItsOwner(subject, *keeper),
                 drops_owners ? ". The collector will drop its stale owner references." : "."),
      .next_step = "Nothing is stuck. The collector deletes it once all its owners are gone."};
  if (const Item* leaving = LeavingAncestor(family, *keeper->item)) {
    advice.next_step =
        StrCat(Label(leaving->identity(), subject.meta().ns), ", above it, is on its way out",
               gc::IsOrphaning(leaving->meta()) ? ", but orphans its dependents"
                                                : ", and may take it along",
               ". Ask about that:");
    advice.command = Kubectl("skiff explain", *leaving);
  }
  return advice;
}

Advice AdviseOnContent(const Item& subject) {
  return {
      .verdict = StrCat(subject.identity().ToString(),
                        " will be deleted, because its namespace is terminating."),
      .next_step =
          "That cannot be called off, so save what you need of it now. If it stays, ask what holds "
          "the namespace:",
      .command = "kubectl skiff explain " + ShellQuote(StrCat("namespaces/", subject.meta().ns))};
}

Advice AdviseOnLive(const Family& family, const Tree& tree) {
  const Snapshot& snapshot = family.snapshot();
  const Item& subject = snapshot.subject();
  if (snapshot.namespace_terminating) return AdviseOnContent(subject);
  const std::string name = subject.identity().ToString();
  const std::vector<Owner> owners = family.OwnersOf(subject);
  if (owners.empty() || !family.IsCollected(subject)) {
    return {.verdict = StrCat(name,
                              " is not being deleted, and the garbage collector leaves it "
                              "alone because ",
                              owners.empty() ? "it has no owner." : "it ignores this kind."),
            .next_step = StrCat("Nothing is stuck. It stays until somebody deletes it",
                                tree.dependents == 0
                                    ? "."
                                    : StrCat(", which also affects the ",
                                             Count(tree.dependents, "dependent"), " below."))};
  }
  for (size_t i = 0; i < owners.size(); ++i) {
    if (!owners[i].IsUnresolvable()) continue;
    const Cause cause = UnresolvableOwnerCause(subject, owners, i);
    return {.verdict = StrCat(name, " is ", cause.condition, '.'),
            .next_step = cause.next_step,
            .command = cause.command};
  }
  const std::optional<gc::Action> action = family.ActionOn(subject);
  if (!action) {
    const auto unread = std::ranges::find(owners, "unread", &Owner::state);
    return {.verdict = StrCat(name, " is not being deleted. Whether it will be is unknown, as ",
                              ItsOwner(subject, *unread), '.'),
            .next_step = "Ask again once you can read what is listed at the end."};
  }
  return action->propagation.empty() ? AdviseOnKept(family, owners, action->new_owners.has_value())
                                     : AdviseOnGarbage(snapshot, owners);
}

std::vector<std::string> ReportsOf(const api::Namespace& space) {
  std::vector<std::string> reports;
  for (const api::NamespaceCondition& condition : space.conditions) {
    if (condition.status == "True") {
      reports.push_back(StrCat("The namespace controller last reported: ", condition.message));
    }
  }
  return reports;
}

}  // namespace

Answer Explain(const Snapshot& snapshot) {
  const Item& subject = snapshot.subject();
  const Family family(snapshot);
  Tree tree = GrowTree(family);
  const bool terminating = subject.meta().terminating();
  Answer answer{
      .advice = terminating ? AdviseOnDeletion(snapshot, tree) : AdviseOnLive(family, tree),
      .tree = std::move(tree.rows),
      .gaps = snapshot.gaps};
  if (const auto* service = subject.As<api::Service>()) {
    Advice traffic = ExplainService(snapshot, *service, answer.tree);
    if (terminating || snapshot.namespace_terminating || family.IsGarbage(subject)) {
      answer.notes.push_back(std::move(traffic.verdict));
    } else {
      answer.advice = std::move(traffic);
    }
  }
  if (const auto* space = subject.As<api::Namespace>()) answer.notes = ReportsOf(*space);
  if (!answer.gaps.empty()) answer.advice.verdict += " This answer is partial.";
  return answer;
}

}  // namespace skiff::explain
