#include "pkg/explain/service.h"

#include <algorithm>
#include <array>
#include <set>
#include <unordered_set>

#include "pkg/api/endpoint_slice.h"
#include "pkg/base/json_writer.h"
#include "pkg/base/strings.h"
#include "pkg/controller/services/membership.h"
#include "pkg/explain/tree.h"
#include "pkg/explain/words.h"

namespace skiff::explain {
namespace {

namespace services = controller::services;
using services::Standing;
using Pair = api::StringMap::Entry;

constexpr size_t kShortWord = 4;

struct Wording {
  Standing standing;
  std::string_view state;
  std::string_view condition;  // Follows "is" or "are".
  std::string_view next_step;
};

// In the order in which they are worth a look.
constexpr auto kWordings = std::to_array<Wording>({
    {.standing = Standing::kNotReady,
     .state = "not-ready",
     .condition = "not ready",
     .next_step = "Look for a failing readiness probe, a crashing container or a failed node in:"},
    {.standing = Standing::kNoIp,
     .state = "no-ip",
     .condition = "without an IP address of the Service's family",
     .next_step = "See whether the pod is scheduled and its network is set up in:"},
    {.standing = Standing::kUnusableIp,
     .state = "unusable-ip",
     .condition = "at an unspecified, loopback or link-local address",
     .next_step = "No endpoint may have such an address. Find out what gave it to the pod in:"},
    {.standing = Standing::kNodeMissing,
     .state = "node-missing",
     .condition = "on a node that does not exist",
     .next_step = "Register the node again, or wait until the pod garbage collector removes the "
                  "pod. See:"},
    {.standing = Standing::kTerminating,
     .state = "terminating",
     .condition = "terminating",
     .next_step = "Find out why nothing has replaced it. See \"Controlled By\" in:"},
    {.standing = Standing::kFinished,
     .state = "finished",
     .condition = "finished",
     .next_step = "Find out why it ended, and why nothing has replaced it, in:"},
    {.standing = Standing::kReady, .state = "ready", .condition = "ready"},
});

const Wording& WordingOf(Standing standing) {
  return *std::ranges::find(kWordings, standing, &Wording::standing);
}

std::string Spelled(const Pair& pair) { return StrCat(pair.key, '=', pair.value); }

std::string Spelled(const api::StringMap& selector) {
  std::vector<std::string> pairs;
  for (const Pair& pair : selector) pairs.push_back(Spelled(pair));
  return Join(pairs, ",");
}

// A pod that has all pairs of the selector but one.
struct Miss {
  enum class Likeness : std::uint8_t { kTypo, kOtherValue, kAbsent };

  const Item* item = nullptr;
  Pair wanted;
  Pair found;  // Empty with kAbsent.
  Likeness likeness = Likeness::kAbsent;

  std::string Describe() const {
    return likeness == Likeness::kAbsent
               ? StrCat("lacks ", Spelled(wanted))
               : StrCat("has ", Spelled(found), " in place of ", Spelled(wanted));
  }
};

std::string WithoutDigits(std::string text) {
  std::erase_if(text, [](char letter) { return letter >= '0' && letter <= '9'; });
  return text;
}

// A wrong guess here would advise sending the traffic to another workload.
bool IsTypo(const Symbol& typed, const Symbol& meant) {
  const bool other_number = WithoutDigits(typed.str()) == WithoutDigits(meant.str());
  if (other_number || NearestMatch(typed, {meant.str()}).empty()) return false;
  const std::string a = ToLower(typed);
  const std::string b = ToLower(meant);
  if (std::min(a.size(), b.size()) > kShortWord) return true;
  // Two edits turn a short word into almost any other: "web" into "db".
  return std::ranges::is_permutation(a, b) || (!a.empty() && b.contains(a)) ||
         (!b.empty() && a.contains(b));
}

std::optional<Miss> MissOf(const api::StringMap& selector, const Item& item) {
  const api::StringMap& labels = item.As<api::Pod>()->labels;
  std::optional<Miss> miss;
  for (const Pair& pair : selector) {
    if (labels.Find(pair.key) == pair.value) continue;
    if (miss) return std::nullopt;
    miss = {.item = &item, .wanted = pair};
  }
  if (!miss) return std::nullopt;
  const Pair& wanted = miss->wanted;
  for (const Pair& label : labels) {
    if (label.key == wanted.key) {
      miss->found = label;
      miss->likeness =
          IsTypo(wanted.value, label.value) ? Miss::Likeness::kTypo : Miss::Likeness::kOtherValue;
      break;
    }
    if (label.value == wanted.value && !selector.Has(label.key) && IsTypo(wanted.key, label.key)) {
      miss->found = label;
      miss->likeness = Miss::Likeness::kTypo;
    }
  }
  return miss;
}

class ServiceExplainer {
 public:
  ServiceExplainer(const Snapshot& snapshot, const Item& subject, Judge& judge,
                   std::vector<Row>& tree)
      : snapshot_(snapshot),
        subject_(subject),
        service_(*subject.As<api::Service>()),
        name_(subject.identity().ToString()),
        judge_(judge),
        tree_(tree) {
    for (const Item& item : snapshot.items) {
      if (item.meta().ns != service_.meta.ns) continue;
      if (const auto* slice = item.As<api::EndpointSlice>()) {
        const Symbol owner = slice->labels.Get(api::EndpointSlice::kServiceNameLabel);
        if (owner == service_.meta.name) slices_.push_back(slice);
      } else if (item.As<api::Pod>() != nullptr) {
        pods_.push_back(&item);
      }
    }
  }

  Traffic Explain() {
    traffic_.advice = Advise();
    return std::move(traffic_);
  }

 private:
  Advice Advise() {
    if (!services::SelectsPods(service_)) return WithoutSelector();
    if (IsUnread("pods")) {
      traffic_ = {.health = Health::kUnknown, .problem = "unread"};
      return {.verdict = StrCat("Whether ", name_,
                                " has endpoints is unknown, as its pods could "
                                "not be listed."),
              .next_step = "Ask again once you can list pods in this namespace."};
    }
    for (const Item* item : pods_) {
      if (services::Selects(service_, *item->As<api::Pod>())) AddSelected(*item);
    }
    if (selected_.empty()) return WithoutPods();
    for (size_t i = 0; i < service_.ports.size(); ++i) {
      if (std::ranges::none_of(selected_, [&](const Selected& one) {
            return services::ResolvePort(service_.ports[i], one.pod()).has_value();
          })) {
        return WithoutPort(i);
      }
    }
    const bool served = std::ranges::any_of(selected_, &Selected::serves);
    Advice advice = served ? WithEndpoints() : WithoutReadyPods();
    if (trouble_) {
      const Finding through = Because(subject_.identity(), "", *trouble_);
      Graft(tree_, 0, through, 1);
      advice.verdict += ' ' + trouble_->Verdict();
      if (!served || traffic_.health == Health::kFine) Follow(*trouble_, advice);
    }
    MentionUndeclaredPort(advice);
    return advice;
  }

  void Follow(const Finding& finding, Advice& advice) {
    advice.next_step = finding.next_step;
    advice.command = finding.command;
    if (traffic_.health != Health::kFine) traffic_.problem = finding.problem;
  }

  // A container may listen on a port that it does not declare, so this is only a suspicion.
  void MentionUndeclaredPort(Advice& advice) {
    std::set<std::pair<std::int64_t, std::string>> declared;
    if (!judge_.cluster().CanList(kinds::kPods, service_.meta.ns)) return;
    for (const Record* pod :
         judge_.cluster().Select(kinds::kPods, service_.meta.ns, {.pairs = service_.selector})) {
      const JsonDocument json = pod->Parse();
      for (const char* list : {"containers", "initContainers"}) {
        for (const JsonView container : json["spec"][list].Items()) {
          for (const JsonView port : container["ports"].Items()) {
            declared.emplace(Number(port["containerPort"]), port["protocol"].String());
          }
        }
      }
    }
    std::vector<std::string> spelled;
    spelled.reserve(declared.size());
    for (const auto& [number, protocol] : declared)
      spelled.push_back(StrCat(number, '/', protocol));
    for (const api::ServicePort& port : service_.ports) {
      const std::string target = StrCat(port.target.number, '/', port.protocol);
      if (!port.target.name.empty() || std::ranges::contains(spelled, target)) continue;
      advice.verdict += StrCat(" No container declares its targetPort ", target, ": they declare ",
                               spelled.empty() ? "no port at all" : Join(spelled, ", "), '.');
      if (spelled.empty() || traffic_.health != Health::kFine) return;
      traffic_ = {.health = Health::kLimited, .problem = "undeclared-port"};
      advice.next_step =
          "Unless the pods listen on the target port all the same, correct the targetPort:";
      advice.command = Kubectl("edit", subject_);
      return;
    }
  }

  struct Selected {
    const Item* item = nullptr;
    Standing standing = Standing::kNoIp;
    bool serves = false;  // Ready, with at least one port.

    const api::Pod& pod() const { return *item->As<api::Pod>(); }
  };

  bool IsUnread(std::string_view resource) const {
    return std::ranges::contains(snapshot_.gaps, resource, &Gap::what);
  }

  Standing StandingOf(const api::Pod& pod) const {
    const auto node = snapshot_.nodes.find(pod.node_name);
    const bool node_exists =
        node == snapshot_.nodes.end() ? !pod.node_name.empty() : node->second != nullptr;
    Standing best = Standing::kFinished;
    for (const Symbol& family : service_.ip_families) {
      best = std::max(best, services::StandingOf(service_, pod, family, node_exists));
    }
    return best;
  }

  void AddSelected(const Item& item) {
    const api::Pod& pod = *item.As<api::Pod>();
    const Standing standing = StandingOf(pod);
    const Wording& wording = WordingOf(standing);
    Row row{.relation = Relation::kSelected,
            .object = item.identity(),
            .state = wording.state,
            .detail = std::string(wording.condition)};
    if (standing == Standing::kNodeMissing) row.detail += StrCat(" (", pod.node_name, ')');
    if (standing == Standing::kFinished) row.detail += StrCat(" (", pod.phase, ')');
    if (standing == Standing::kNoIp && pod.ips.empty()) row.detail = "no IP address yet";
    if (standing == Standing::kReady) {
      if (pod.ready != api::ConditionStatus::kTrue || pod.meta.terminating()) {
        row.detail = "counted as ready (publishNotReadyAddresses)";
      }
      row.detail += StrCat(" at ", Join(pod.ips, " and "));
    }
    size_t unresolved = 0;
    for (const api::ServicePort& port : service_.ports) {
      if (services::ResolvePort(port, pod)) continue;
      ++unresolved;
      row.detail += StrCat("; no ", port.protocol, " port named ", port.target.name);
      if (standing == Standing::kReady) row.state = "no-such-port";
    }
    row.cause = row.state != "ready";
    if (standing == Standing::kNotReady || standing == Standing::kNoIp) AddReason(item, row);
    tree_.push_back(std::move(row));
    const bool has_port = service_.ports.empty() || unresolved < service_.ports.size();
    selected_.push_back(
        {.item = &item, .standing = standing, .serves = standing == Standing::kReady && has_port});
  }

  void AddReason(const Item& pod, Row& row) {
    if (!judge_.cluster().CanList(kinds::kPods, service_.meta.ns)) return;
    Finding finding = judge_.Of(kinds::kPods, pod.meta().key());
    if (finding.health < Health::kPassing || finding.Why().empty()) return;
    row.detail += ": " + finding.Why();
    row.problem = finding.problem;
    if (!trouble_ || finding.health > trouble_->health) trouble_ = std::move(finding);
  }

  std::string PatchCommand(std::string_view type, const Json& patch) const {
    return StrCat(Kubectl("patch", subject_), " --type=", type, " -p ", ShellQuote(patch.text()));
  }

  Advice WithoutSelector() {
    traffic_.health = Health::kUnjudged;
    if (service_.type == "ExternalName") {
      return {.verdict = StrCat(name_, " is an ExternalName: a DNS alias, with no endpoints."),
              .next_step = "Check that the name it stands for resolves. See:",
              .command = Kubectl("describe", subject_)};
    }
    if (slices_.empty() && !IsUnread(api::EndpointSlice::kResource.Name())) {
      traffic_ = {.problem = "selector"};
      return {.verdict = StrCat(name_,
                                " has no endpoints: it has no selector, and nobody has "
                                "written an EndpointSlice for it."),
              .next_step = "Give it a selector, or create an EndpointSlice with its addresses."};
    }
    return {.verdict = StrCat(name_,
                              " has no selector, so its endpoints come from whoever writes "
                              "its EndpointSlices, and not from pods."),
            .next_step = "Check the addresses in them:",
            .command =
                StrCat("kubectl get endpointslices -n ", ShellQuote(service_.meta.ns), " -l ",
                       api::EndpointSlice::kServiceNameLabel, '=', ShellQuote(service_.meta.name))};
  }

  Advice WithoutPods() {
    if (std::optional<Finding> workload =
            judge_.OfAbsentPods(service_.meta.ns, service_.selector)) {
      const Finding finding =
          Because(subject_.identity(), "has no endpoints", std::move(*workload));
      Graft(tree_, 0, finding, 1);
      Advice advice{.verdict = finding.Verdict() + " So its selector matches no pod."};
      Follow(finding, advice);
      return advice;
    }
    traffic_.problem = "selector";
    std::vector<Miss> misses;
    for (const Item* item : pods_) {
      const std::optional<Miss> miss = MissOf(service_.selector, *item);
      // Any pod at all misses a selector of one pair by one label.
      if (miss && (miss->likeness == Miss::Likeness::kTypo || service_.selector.size() > 1))
        misses.push_back(*miss);
    }
    std::ranges::stable_sort(misses, {}, &Miss::likeness);
    for (const Miss& miss : misses) {
      const bool typo = miss.likeness == Miss::Likeness::kTypo;
      tree_.push_back({.relation = Relation::kNearMiss,
                       .object = miss.item->identity(),
                       .state = typo ? "likely-typo" : "other-label",
                       .detail = miss.Describe(),
                       .cause = typo});
    }
    Advice advice{
        .verdict = StrCat(name_, " has no endpoints because its selector ",
                          Spelled(service_.selector), " matches no pod."),
        .next_step = "Start the workload, or compare the selector with the pods' labels:",
        .command = StrCat("kubectl get pods -n ", ShellQuote(service_.meta.ns), " --show-labels")};
    if (pods_.empty()) advice.verdict += " The namespace has no pods at all.";
    if (misses.empty()) return advice;
    const Miss& best = misses.front();
    advice.verdict += StrCat(" Pod ", best.item->meta().name, ' ', best.Describe(), '.');
    if (best.likeness == Miss::Likeness::kTypo) {
      Json selector = Json::Object({{best.found.key, best.found.value}});
      if (best.found.key != best.wanted.key) selector.Set(best.wanted.key, nullptr);
      advice.next_step = "If that pod is meant to get the traffic, correct the selector:";
      advice.command =
          PatchCommand("merge", Json::Object({{"spec", Json::Object({{"selector", selector}})}}));
    }
    return advice;
  }

  Advice WithoutPort(size_t index) {
    traffic_.problem = "no-such-port";
    const api::ServicePort& port = service_.ports[index];
    std::set<std::string> declared;
    std::set<std::string> usable;
    for (const Selected& one : selected_) {
      for (const api::ContainerPort& has : one.pod().ports) {
        declared.insert(StrCat(has.name, " (", has.port, '/', has.protocol, ')'));
        if (has.protocol == port.protocol) usable.insert(has.name.str());
      }
    }
    Advice advice{
        .verdict = StrCat(name_, " sends no traffic",
                          service_.ports.size() > 1 ? StrCat(" on its port ", port.name) : "",
                          " because no selected pod has a ", port.protocol, " port named ",
                          port.target.name, ", its targetPort. They declare ",
                          declared.empty() ? "no named port" : Join(declared, ", "), '.'),
        .next_step =
            "Set targetPort to the port's number, or give the container's port that name."};
    const std::string meant = usable.size() == 1 && service_.ports.size() == 1
                                  ? *usable.begin()
                                  : NearestMatch(port.target.name, {usable.begin(), usable.end()});
    if (meant.empty()) return advice;
    const std::string path = StrCat("/spec/ports/", index, "/targetPort");
    advice.next_step = StrCat("If ", meant, " is the port that was meant, correct the targetPort:");
    advice.command = PatchCommand(
        "json",
        Json::Array({Json::Object({{"op", "test"}, {"path", path}, {"value", port.target.name}}),
                     Json::Object({{"op", "replace"}, {"path", path}, {"value", meant}})}));
    return advice;
  }

  Advice WithoutReadyPods() {
    Advice advice;
    std::vector<std::string> tally;
    for (const Wording& wording : kWordings) {
      const auto first = std::ranges::find(selected_, wording.standing, &Selected::standing);
      if (first == selected_.end()) continue;
      const auto count = std::ranges::count(selected_, wording.standing, &Selected::standing);
      tally.push_back(
          StrCat(count, count == 1 ? " is " : " are ", wording.condition,
                 wording.standing == Standing::kReady ? " without the named port" : ""));
      if (advice.next_step.empty()) {
        traffic_.problem = wording.state;
        advice.next_step = wording.next_step;
        advice.command = Kubectl("describe", *first->item);
      }
    }
    advice.verdict = StrCat(name_, " has no ready endpoint: of ",
                            Count(selected_.size(), "selected pod"), ", ", Join(tally, ", "), '.');
    return advice;
  }

  Advice WithEndpoints() {
    std::unordered_set<Symbol> published;
    for (const api::EndpointSlice* slice : slices_) {
      for (const api::SliceEntry& entry : slice->entries) {
        if (entry.ready.value_or(true)) published.insert(entry.target.uid);
      }
    }
    size_t ready = 0;
    size_t unpublished = 0;
    for (const Selected& one : selected_) {
      if (!one.serves) continue;
      ++ready;
      if (!published.contains(one.pod().meta.uid)) ++unpublished;
    }
    if (unpublished > 0 && !IsUnread(api::EndpointSlice::kResource.Name())) {
      traffic_ = {.health = Health::kPassing, .problem = "controller"};
      return {.verdict = StrCat(name_, " should have ", Count(ready, "ready endpoint"),
                                ", but its EndpointSlices lack ", unpublished, '.'),
              .next_step =
                  "Wait a moment. If that stays, check that the EndpointSlice controller "
                  "runs (in kube-controller-manager or skiff), and read the events in:",
              .command = Kubectl("describe", subject_)};
    }
    traffic_.health = Health::kFine;
    return {.verdict = StrCat(name_, " has ", Count(ready, "ready endpoint"), ", of ",
                              Count(selected_.size(), "selected pod"), '.'),
            .next_step = StrCat(
                "If traffic still fails, check that the pods listen on the target port, "
                "and then network policies and kube-proxy.",
                service_.type == "LoadBalancer"
                    ? " Its load balancer was not checked: see whether that has an address yet."
                    : "")};
  }

  const Snapshot& snapshot_;
  const Item& subject_;
  const api::Service& service_;
  const std::string name_;
  Judge& judge_;
  std::vector<Row>& tree_;
  std::vector<const Item*> pods_;
  std::vector<const api::EndpointSlice*> slices_;
  std::vector<Selected> selected_;
  std::optional<Finding> trouble_;  // Of the selected pod that is worst off.
  Traffic traffic_;
};

}  // namespace

Traffic ExplainService(const Snapshot& snapshot, const Item& subject, Judge& judge,
                       std::vector<Row>& tree) {
  return ServiceExplainer(snapshot, subject, judge, tree).Explain();
}

}  // namespace skiff::explain
