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

constexpr std::string_view kNotJudged =
    "Only its deletion and its owners were checked, not whether it does its job.";

Advice AdviseOnDeletion(const Snapshot& snapshot, const Item& subject, const Tree& tree) {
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

Advice AdviseOnGarbage(const Item& subject, const std::vector<Owner>& owners) {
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
const Owner* OwnerOnClosedCycle(const Family& family, const Item& subject,
                                const std::vector<Owner>& owners) {
  const auto is_live = [](const Owner& owner) { return owner.state == "live"; };
  for (const Item* item : family.AncestryOf({&subject})) {
    const std::vector<Owner> above = family.OwnersOf(*item);
    if (above.empty() || !std::ranges::all_of(above, is_live)) return nullptr;
  }
  const std::vector<const Item*> below = family.DescentOf({&subject});
  const auto found = std::ranges::find_first_of(owners, below, {}, &Owner::item);
  return found == owners.end() ? nullptr : &*found;
}

// The nearest of `item` and its owners, however indirect, that is terminating or garbage, or null.
const Item* LeavingAncestor(const Family& family, const Item& item) {
  for (const Item* ancestor : family.AncestryOf({&item})) {
    if (ancestor->meta().terminating() || family.IsGarbage(*ancestor)) return ancestor;
  }
  return nullptr;
}

Advice AdviseOnKept(const Family& family, const Item& subject, const std::vector<Owner>& owners,
                    bool drops_owners) {
  const std::string name = subject.identity().ToString();
  if (const Owner* next = OwnerOnClosedCycle(family, subject, owners)) {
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
      .next_step = StrCat(kNotJudged, " The collector deletes it once all its owners are gone.")};
  if (const Item* leaving = LeavingAncestor(family, *keeper->item)) {
    advice.next_step =
        StrCat(Label(leaving->identity(), subject.meta().ns), ", above it, is on its way out",
               gc::IsOrphaning(leaving->meta()) ? ", but orphans its dependents"
                                                : ", and may take it along",
               ". Ask about that:");
    advice.command = SkiffExplain(*leaving);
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
      .command = ExplainWords() + " " + ShellQuote(StrCat("namespaces/", subject.meta().ns))};
}

Advice AdviseOnLive(const Family& family, const Item& subject, const Tree& tree) {
  if (family.snapshot().terminating_namespaces.contains(subject.meta().ns))
    return AdviseOnContent(subject);
  const std::string name = subject.identity().ToString();
  const std::vector<Owner> owners = family.OwnersOf(subject);
  if (owners.empty() || !family.IsCollected(subject)) {
    return {.verdict = StrCat(name,
                              " is not being deleted, and the garbage collector leaves it "
                              "alone because ",
                              owners.empty() ? "it has no owner." : "it ignores this kind."),
            .next_step = StrCat(kNotJudged, " It stays until somebody deletes it",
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
  return action->propagation.empty()
             ? AdviseOnKept(family, subject, owners, action->new_owners.has_value())
             : AdviseOnGarbage(subject, owners);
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

// Each pod's row says how the pod does, and not only that it exists.
void DescribePods(std::vector<Row>& rows, Judge& judge) {
  for (Row& row : rows) {
    const bool plain = row.relation == Relation::kDependent && row.detail == "live";
    if (!plain || row.object.kind != "Pod" || row.object.api_version != "v1") continue;
    if (!judge.cluster().CanList(kinds::kPods, row.object.ns)) return;
    const Finding finding = judge.Of(kinds::kPods, row.object.key());
    row.detail = finding.chain[0].phrase;
    if (!finding.troubled()) continue;
    row.problem = finding.problem;
    if (!finding.Why().empty()) row.detail += ": " + finding.Why();
  }
}

void Show(const Finding& finding, std::vector<Row>& rows) {
  const bool at_fault = finding.health > Health::kFine;
  rows[0].problem = finding.problem;
  if (finding.chain.size() == 1 && at_fault) rows[0].cause = true;
  if (rows[0].detail == "live") rows[0].detail = finding.chain[0].phrase;
  Graft(rows, 0, finding, 1);
  for (const Step& step : finding.others) {
    rows.push_back({.relation = Relation::kAwaited,
                    .object = step.object,
                    .state = "live",
                    .detail = step.phrase,
                    .problem = "drain"});
  }
}

void ExplainDeletion(const Snapshot& snapshot, const Item& subject, Tree tree, Answer& answer) {
  answer.advice = AdviseOnDeletion(snapshot, subject, tree);
  answer.tree = std::move(tree.rows);
  answer.health = Health::kStuck;
  if (!tree.culprit) return;
  const Cause& cause = tree.culprit->cause;
  answer.health = HealthOf(cause);
  answer.problem = cause.state;
  if (cause.below) Graft(answer.tree, tree.culprit->row, *cause.below, 0);
}

}  // namespace

Answer Explain(const Family& family, const Item& subject, Judge& judge,
               std::string_view cluster_flags) {
  const Snapshot& snapshot = family.snapshot();
  Tree tree = GrowTree(family, subject, judge);
  Answer answer;
  const bool terminating = subject.meta().terminating();
  if (terminating) {
    ExplainDeletion(snapshot, subject, std::move(tree), answer);
  } else {
    answer.advice = AdviseOnLive(family, subject, tree);
    answer.tree = std::move(tree.rows);
  }
  // That it is about to go matters more than how it does.
  const bool leaving = terminating || snapshot.terminating_namespaces.contains(subject.meta().ns) ||
                       family.IsGarbage(subject);
  const auto aimed = [&] {
    return StrCat(answer.advice.command, answer.advice.command.empty() ? "" : cluster_flags);
  };
  const auto add = [&](Advice advice, Health health, std::string_view problem) {
    if (leaving) return answer.notes.push_back(std::move(advice.verdict));
    if (!answer.advice.next_step.starts_with(kNotJudged)) {
      answer.notes.push_back(
          StrCat(answer.advice.verdict, ' ', answer.advice.next_step, ' ', aimed()));
    }
    answer.advice = std::move(advice);
    answer.health = health;
    answer.problem = problem;
  };
  if (const auto* space = subject.As<api::Namespace>()) {
    answer.notes = ReportsOf(*space);
    if (!leaving && answer.advice.command.empty()) {
      answer.advice.next_step = StrCat(kNotJudged, " For what is stuck in it:");
      answer.advice.command = SkiffExplainAllIn(subject.meta().name);
    }
  } else if (subject.As<api::Service>() != nullptr) {
    Traffic traffic = ExplainService(snapshot, subject, judge, answer.tree);
    add(std::move(traffic.advice), traffic.health, traffic.problem);
  } else if (!terminating) {
    const Finding finding = judge.Of(*subject.resource, subject.meta().key());
    if (finding.health != Health::kUnjudged) {
      DescribePods(answer.tree, judge);
      Show(finding, answer.tree);
      add({.verdict = finding.Verdict(),
           .next_step = finding.next_step,
           .command = finding.command},
          finding.health, finding.problem);
    }
  }
  answer.advice.command = aimed();
  answer.gaps = AllGaps(snapshot, judge.cluster());
  if (!answer.gaps.empty()) answer.advice.verdict += " This answer is partial.";
  return answer;
}

std::vector<Gap> AllGaps(const Snapshot& snapshot, const Cluster& cluster) {
  std::vector<Gap> gaps = snapshot.gaps;
  for (const Gap& gap : cluster.gaps()) {
    if (!std::ranges::contains(gaps, gap.what, &Gap::what)) gaps.push_back(gap);
  }
  return gaps;
}

}  // namespace skiff::explain
