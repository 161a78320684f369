// Why nothing answers behind a Service, and so behind an APIService or an admission webhook.

#include <algorithm>

#include "pkg/base/strings.h"
#include "pkg/explain/judge.h"
#include "pkg/explain/words.h"

namespace skiff::explain {
namespace {

// How long an error still tells of a webhook's state.
constexpr Time::duration kRecent = 20min;
constexpr std::string_view kNoSuchPort = "no-such-port";
constexpr std::int64_t kUsualBackendPort = 443;

bool DeclaresPort(const Record& pod, std::string_view name) {
  const JsonDocument json = pod.Parse();
  for (const char* list : {"containers", "initContainers"}) {
    for (const JsonView container : json["spec"][list].Items()) {
      for (const JsonView port : container["ports"].Items()) {
        if (port["name"].String() == name) return true;
      }
    }
  }
  return false;
}

// Nothing where one of the pods has the port that `port` leads to.
std::optional<Finding> OfPort(const Record& service, JsonView port, const Records& pods) {
  const std::string_view name = port["targetPort"].String();
  if (name.empty() || std::ranges::any_of(pods, [&](const Record* pod) {
        return !pod->finished() && DeclaresPort(*pod, name);
      })) {
    return std::nullopt;
  }
  return Because(service, StrCat("sends no traffic on its port ", Number(port["port"])),
                 {.problem = kNoSuchPort,
                  .reason = StrCat("no selected pod has a port named ", name),
                  .next_step = "Ask about it:",
                  .command = SkiffExplain(service)});
}

bool Lists(JsonView list, std::string_view wanted) {
  return std::ranges::any_of(list.Items(), [&](JsonView item) {
    return item.String() == wanted || item.String() == "*" || item.String() == "*/*";
  });
}

bool Intercepts(JsonView webhook, std::string_view operation, const api::Resource& resource) {
  const bool any_version = webhook["matchPolicy"].String() != "Exact";
  return std::ranges::any_of(webhook["rules"].Items(), [&](JsonView rule) {
    return Lists(rule["operations"], operation) && Lists(rule["apiGroups"], resource.group) &&
           Lists(rule["resources"], resource.plural) &&
           (any_version || Lists(rule["apiVersions"], resource.version)) &&
           rule["scope"].String() != (resource.namespaced ? "Cluster" : "Namespaced");
  });
}

bool FailsClosed(JsonView webhook) { return webhook["failurePolicy"].String() != "Ignore"; }

}  // namespace

Finding Judge::OfService(const Record& service, JsonView json) {
  const api::StringMap selector = StringMapOf(json["spec"]["selector"]);
  if (selector.empty() || json["spec"]["type"].String() == "ExternalName") {
    return {.health = Health::kUnjudged};
  }
  constexpr const char* kDown = "has no ready endpoint";
  Records pods = cluster_.Select(kinds::kPods, service.meta.ns, {.pairs = selector});
  std::erase_if(pods, [](const Record* pod) { return pod->finished(); });
  if (pods.empty()) {
    const Finding ask{.problem = "selector",
                      .reason = "its selector matches no pod",
                      .next_step = "Ask about it:",
                      .command = SkiffExplain(service)};
    return Because(service, kDown, OfAbsentPods(service.meta.ns, selector).value_or(ask));
  }
  const bool any = json["spec"]["publishNotReadyAddresses"].Bool().value_or(false);
  if (std::ranges::none_of(
          pods, [&](const Record* pod) { return any || (pod->ready() && pod->active()); })) {
    if (std::optional<Finding> pod = Worst(pods)) return Because(service, kDown, std::move(*pod));
  }
  for (const JsonView port : json["spec"]["ports"].Items()) {
    if (std::optional<Finding> dead = OfPort(service, port, pods)) return std::move(*dead);
  }
  return Fine(service, "has a ready pod", "its selector and ports");
}

Finding Judge::JudgeBackend(JsonView reference) {
  if (reference.IsNull()) return {.health = Health::kUnjudged};
  const api::ObjectKey key{.ns = reference["namespace"].String(),
                           .name = reference["name"].String()};
  const Result<const Record*> service = cluster_.Find(kinds::kServices, key);
  if (!service || *service == nullptr) return Missing(kinds::kServices, key, service.status(), "");
  Finding finding = Of(**service);
  if (finding.problem != kNoSuchPort) return finding;
  // A dead port for metrics stops no call.
  const JsonDocument json = (*service)->Parse();
  const Records pods =
      cluster_.Select(kinds::kPods, key.ns, {.pairs = StringMapOf(json["spec"]["selector"])});
  for (const JsonView port : json["spec"]["ports"].Items()) {
    if (Number(port["port"]) != Number(reference["port"], kUsualBackendPort)) continue;
    if (std::optional<Finding> dead = OfPort(**service, port, pods)) return std::move(*dead);
  }
  return Fine(**service, "has a ready pod", "its selector and that port");
}

std::optional<Finding> Judge::OfBackend(JsonView reference) {
  Finding finding = JudgeBackend(reference);
  if (finding.health < Health::kPassing) return std::nullopt;
  return finding;
}

Finding Judge::OfApiService(const Record& api, JsonView json) {
  const JsonView available = ConditionOf(json, "Available");
  const JsonView service = json["spec"]["service"];
  const std::string backend =
      StrCat("Service ", service["namespace"].String(), '/', service["name"].String());
  if (Is(available, "True")) {
    return Fine(api, "is available, from " + (service.IsNull() ? "the API server itself" : backend),
                "its Available condition");
  }
  Finding why = OfBackend(service).value_or(
      Finding{.problem = "unavailable",
              .reason = StrCat(service.IsNull() ? "the API server" : "the server behind " + backend,
                               " does not answer for it (", Said(available), ')'),
              .next_step = "Check that server's log, its port and certificate, and that the API "
                           "server can reach it."});
  if (why.next_step.empty()) {
    why.next_step =
        "Install its server again. Only if that is gone for good, delete the APIService, "
        "which leaves behind whatever it stored:";
    why.command = Kubectl("delete", api);
  }
  return Because(api, "is unavailable", std::move(why));
}

Finding Judge::OfDownWebhook(const Record& configuration, JsonView webhook,
                             std::string_view error) {
  Finding why = OfBackend(webhook["clientConfig"]["service"])
                    .value_or(Finding{.problem = "webhook-down", .reason = Excerpt(error)});
  if (why.next_step.empty()) {
    why.next_step =
        "Repair the server behind that webhook: until then, a patch that must pass it fails too. "
        "Only if it is gone for good, delete the configuration, which ends all its checks:";
    why.command = Kubectl("delete", configuration);
  }
  return Because(configuration,
                 StrCat("has a webhook that is down (", webhook["name"].String(), ')'),
                 std::move(why));
}

Finding Judge::OfWebhooks(const Record& configuration, JsonView json) {
  std::optional<Finding> unread;
  for (const JsonView webhook : json["webhooks"].Items()) {
    if (!FailsClosed(webhook)) continue;
    Finding backend = JudgeBackend(webhook["clientConfig"]["service"]);
    if (backend.health >= Health::kPassing) return OfDownWebhook(configuration, webhook, "");
    if (backend.health == Health::kUnknown) unread = std::move(backend);
  }
  if (unread) return Because(configuration, "could not be judged", std::move(*unread));
  return Fine(configuration, "has no webhook that is known to be down",
              "that each Service of a webhook with failurePolicy Fail has a ready pod. No webhook "
              "was called");
}

Records Judge::WebhookConfigurations() {
  Records configurations;
  for (const api::Resource* kind : {&kinds::kMutators, &kinds::kValidators}) {
    if (cluster_.CanList(*kind, {}, /*privileged=*/true))
      configurations.append_range(cluster_.List(*kind, {}));
  }
  return configurations;
}

std::optional<Finding> Judge::OfWebhookNamed(std::string_view name, std::string_view error) {
  for (const Record* configuration : WebhookConfigurations()) {
    const JsonDocument json = configuration->Parse();
    for (const JsonView webhook : json["webhooks"].Items()) {
      if (webhook["name"].String() == name) return OfDownWebhook(*configuration, webhook, error);
    }
  }
  return std::nullopt;
}

std::optional<Finding> Judge::WebhookBefore(std::string_view operation,
                                            const api::Resource& resource,
                                            const api::ObjectMeta& object,
                                            std::string_view evidence) {
  // The API server calls no webhook for their own configurations.
  if (resource.group == kinds::kValidators.group) return std::nullopt;
  const auto selects = [&](JsonView selector, const api::Resource& kind,
                           const api::ObjectKey& key) {
    const api::LabelSelector parsed = SelectorOf(selector);
    if (parsed.empty() || key.name.empty()) return true;
    const std::optional<api::StringMap> labels = cluster_.LabelsOf(kind, key);
    return labels && parsed.Matches(*labels);
  };
  const Symbol& ns = resource.Name() == "namespaces" ? object.name : object.ns;
  std::optional<Finding> doubt;
  for (const Record* configuration : WebhookConfigurations()) {
    const JsonDocument json = configuration->Parse();
    for (const JsonView webhook : json["webhooks"].Items()) {
      if (!FailsClosed(webhook) || !Intercepts(webhook, operation, resource) ||
          !selects(webhook["namespaceSelector"], kinds::kNamespaces, {.name = ns}) ||
          !selects(webhook["objectSelector"], resource, object.key())) {
        continue;
      }
      const std::string_view name = webhook["name"].String();
      const std::string failure = StrCat("failed calling webhook \"", name, "\": ");
      const auto error_in = [&](std::string_view text) {
        return text.substr(text.find(failure) + failure.size());
      };
      if (evidence.contains(failure))
        return OfDownWebhook(*configuration, webhook, error_in(evidence));
      const JsonView service = webhook["clientConfig"]["service"];
      // Its conditions are in CEL, which only the API server evaluates.
      const bool certain = webhook["matchConditions"].Items().empty();
      const bool down = OfBackend(service).has_value();
      if (certain && down) return OfDownWebhook(*configuration, webhook, "");
      const auto [known, added] = webhook_failures_.try_emplace(StrCat(ns, ' ', name));
      if (added) known->second = cluster_.WarningThatSays(ns, failure);
      if (const Warning* warning = known->second;
          certain && warning != nullptr && now_ - warning->time < kRecent) {
        return OfDownWebhook(*configuration, webhook, error_in(warning->message));
      }
      const WebhookCalls calls = cluster_.CallsOf(name);
      const std::string unanswered = StrCat("the API server got no answer to ", calls.unanswered,
                                            " of its ", calls.all, " calls");
      if (certain && calls.unanswered > 0 && calls.unanswered >= calls.all) {
        return OfDownWebhook(*configuration, webhook, unanswered);
      }
      if (doubt && !down && calls.unanswered == 0) continue;
      const std::string where =
          service.IsNull()
              ? std::string(webhook["clientConfig"]["url"].String())
              : StrCat("Service ", service["namespace"].String(), '/', service["name"].String());
      doubt = Because(*configuration, StrCat("has the admission webhook ", name, " at ", where),
                      {.health = Health::kUnknown,
                       .problem = "webhook",
                       .reason = down ? "it is down, and its matchConditions may apply"
                                 : calls.unanswered > 0 ? "it may be down, as " + unanswered
                                                        : "whether it answers is not known"});
    }
  }
  return doubt;
}

}  // namespace skiff::explain
