#pragma once

// The objects that a judgement looks at. Each is read when it is first asked for, and only once.

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "pkg/api/label_selector.h"
#include "pkg/api/pod.h"
#include "pkg/base/json_reader.h"
#include "pkg/client/client.h"
#include "pkg/explain/snapshot.h"

namespace skiff::explain {

// A Record points at one of these, so they compare by address.
namespace kinds {
using api::Resource;
inline const Resource kPods{"", "v1", "pods", "Pod"};
inline const Resource kServices{"", "v1", "services", "Service"};
inline const Resource kClaims{"", "v1", "persistentvolumeclaims", "PersistentVolumeClaim"};
inline const Resource kQuotas{"", "v1", "resourcequotas", "ResourceQuota"};
inline const Resource kReplicators{"", "v1", "replicationcontrollers", "ReplicationController"};
inline const Resource kEvents{"", "v1", "events", "Event"};
inline const Resource kVolumes{"", "v1", "persistentvolumes", "PersistentVolume", false};
inline const Resource kNodes{"", "v1", "nodes", "Node", false};
inline const Resource kNamespaces{"", "v1", "namespaces", "Namespace", false};
inline const Resource kDeployments{"apps", "v1", "deployments", "Deployment"};
inline const Resource kReplicaSets{"apps", "v1", "replicasets", "ReplicaSet"};
inline const Resource kStatefulSets{"apps", "v1", "statefulsets", "StatefulSet"};
inline const Resource kDaemonSets{"apps", "v1", "daemonsets", "DaemonSet"};
inline const Resource kJobs{"batch", "v1", "jobs", "Job"};
inline const Resource kCronJobs{"batch", "v1", "cronjobs", "CronJob"};
inline const Resource kBudgets{"policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget"};
inline const Resource kAutoscalers{"autoscaling", "v2", "horizontalpodautoscalers",
                                   "HorizontalPodAutoscaler"};
inline const Resource kClasses{"storage.k8s.io", "v1", "storageclasses", "StorageClass", false};
inline const Resource kAttachments{"storage.k8s.io", "v1", "volumeattachments", "VolumeAttachment",
                                   false};
inline const Resource kApiServices{"apiregistration.k8s.io", "v1", "apiservices", "APIService",
                                   false};
inline const Resource kMutators{"admissionregistration.k8s.io", "v1",
                                "mutatingwebhookconfigurations", "MutatingWebhookConfiguration",
                                false};
inline const Resource kValidators{"admissionregistration.k8s.io", "v1",
                                  "validatingwebhookconfigurations",
                                  "ValidatingWebhookConfiguration", false};
}  // namespace kinds

struct Record {
  const api::Resource* resource = nullptr;
  api::ObjectMeta meta;
  api::StringMap labels;
  Time created;
  std::string json;        // Without the bulk that no judgement reads.
  api::Ptr<api::Pod> pod;  // As the controllers see it. Null for another kind.

  JsonDocument Parse() const;
  gc::ObjectIdentity identity() const {
    return gc::IdentityOf(resource->ApiVersion(), resource->kind, meta);
  }
  const api::OwnerReference* controller() const;
  // REQUIRES: it is a pod.
  const Symbol& node() const { return pod->node_name; }
  bool ready() const { return pod->ready == api::ConditionStatus::kTrue; }
  bool finished() const { return pod->finished(); }
  bool active() const { return !finished() && !meta.terminating(); }
  // For a controller's own rule. Null where it cannot be decoded. Not for pods.
  template <class T>
  api::Ptr<T> As() const {
    return api::Decode<T>({.bytes = json}).value_or(nullptr);
  }
};

using Records = std::vector<const Record*>;

// The latest Warning Event of one reason.
struct Warning {
  Symbol ns;
  Symbol reason;
  Symbol message;
  Time time;
};

// Of one admission webhook, since the API server started.
struct WebhookCalls {
  std::int64_t all = 0;
  std::int64_t unanswered = 0;
};

api::StringMap StringMapOf(JsonView map);
api::LabelSelector SelectorOf(JsonView selector);

// Where the JSON comes from.
struct Source {
  using OnObject = std::function<Status(std::string_view json)>;

  static Source Of(client::Client& client);

  std::function<Result<std::string>(const api::Resource&, const api::ObjectKey&,
                                    bool metadata_only)>
      get;
  // A retry may repeat objects.
  std::function<Status(const api::Resource&, const client::Selection&, const OnObject&)> list;
  std::function<Result<std::string>()> metrics;  // The API server's own.
};

// Records live as long as this does. Every failed read becomes a gap. Not thread-safe.
class Cluster {
 public:
  // With `wide`, each list covers all namespaces, which saves one for each of them.
  explicit Cluster(Source source, bool wide = false) : source_(std::move(source)), wide_(wide) {}

  // Null where it does not exist.
  Result<const Record*> Find(const api::Resource& resource, const api::ObjectKey& key);

  // Of any kind, from its metadata alone. Nothing where that could not be read.
  std::optional<api::StringMap> LabelsOf(const api::Resource& resource, const api::ObjectKey& key);

  // For a list that a judgement can do without. A refusal of a `privileged` one is no gap.
  bool CanList(const api::Resource& resource, const Symbol& ns, bool privileged = false);

  // Where these fail they are empty, and `unread` says so. `ns` is empty for all namespaces.
  Records List(const api::Resource& resource, const Symbol& ns, const std::string& labels = "");
  Records Select(const api::Resource& resource, const Symbol& ns,
                 const api::LabelSelector& selector);
  Records OwnedBy(const api::Resource& resource, const Record& owner);
  Records PodsOn(const Symbol& node);
  Records PodsUsing(const api::ObjectKey& claim);
  Records AttachmentsOf(const Symbol& volume);

  // The latest, among those of these reasons if any are given. Null without one.
  const Warning* LastWarning(const Record& object,
                             std::initializer_list<std::string_view> reasons = {});
  // The latest in that namespace whose message has `text`.
  const Warning* WarningThatSays(const Symbol& ns, std::string_view text);

  // Zeros where the API server's metrics cannot be read, which is no gap.
  WebhookCalls CallsOf(const Symbol& webhook);

  const std::vector<Gap>& gaps() const { return gaps_; }

  // The resource of the last list that was needed, and failed. Whoever asks clears it.
  std::string unread;

 private:
  struct Table {
    Status status;
    std::map<api::ObjectKey, Record> records;
    std::unordered_map<Symbol, Records> index;
  };
  using TableKey = std::tuple<const api::Resource*, Symbol, std::string, std::string>;
  using Warnings = std::unordered_map<Symbol, std::vector<Warning>>;  // By the object's UID.

  const Table* Listed(const api::Resource& resource, const Symbol& ns) const;
  const Table& Read(const api::Resource& resource, client::Selection selection,
                    bool privileged = false);
  const Table& Need(const api::Resource& resource, const client::Selection& selection);
  Records Indexed(const api::Resource& resource, const client::Selection& selection,
                  const Symbol& key);
  const Warnings& WarningsIn(const Symbol& ns);
  void AddGap(const api::Resource& resource, const Status& error);

  const Source source_;
  const bool wide_;
  std::map<TableKey, Table> tables_;
  std::map<const api::Resource*, std::map<api::ObjectKey, Result<std::optional<Record>>>> singles_;
  std::map<std::pair<std::string, api::ObjectKey>, std::optional<api::StringMap>> labels_;
  std::map<Symbol, Warnings> warnings_;
  std::optional<std::map<Symbol, WebhookCalls>> calls_;
  std::vector<Gap> gaps_;
};

}  // namespace skiff::explain
