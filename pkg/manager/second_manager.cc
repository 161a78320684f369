#include "pkg/manager/second_manager.h"

#include <glog/logging.h>

#include <algorithm>
#include <array>
#include <optional>

#include "pkg/api/codec_templates.h"
#include "pkg/api/stream.h"
#include "pkg/manager/reference.h"

namespace skiff::manager {
namespace {

constexpr Duration kWarningPeriod = 1min;

constexpr metrics::Family kWrites{
    "skiff_second_manager_writes_total",
    "Writes of kube-controller-manager that were the work of a controller that runs here."};

// All controllers of kube-controller-manager sign with the program's name. So a write tells only
// where a single one of them makes such writes, which leaves out pods and nodes.
struct Sign {
  std::string_view controller;
  std::string_view resource;
  std::string_view subresource;
  std::string_view managed_by;  // The label of an EndpointSlice.
};
constexpr auto kSigns = std::to_array<Sign>({
    {"endpoints-controller", "endpoints"},
    {"endpointslice-controller", "endpointslices", "", "endpointslice-controller.k8s.io"},
    {"endpointslice-mirroring-controller", "endpointslices", "",
     "endpointslicemirroring-controller.k8s.io"},
    {"namespace-controller", "namespaces", "status"},
    {"service-cidr-controller", "servicecidrs", "status"},
    {"replicaset-controller", "replicasets", "status"},
    {"replicationcontroller-controller", "replicationcontrollers", "status"},
    {"deployment-controller", "deployments", "status"},
    {"statefulset-controller", "statefulsets", "status"},
    {"daemonset-controller", "daemonsets", "status"},
    {"job-controller", "jobs", "status"},
    {"cronjob-controller", "cronjobs", "status"},
    {"disruption-controller", "poddisruptionbudgets", "status"},
    {"resourcequota-controller", "resourcequotas", "status"},
    {"horizontal-pod-autoscaler-controller", "horizontalpodautoscalers", "status"},
    {"persistentvolume-binder-controller", "persistentvolumes", "status"},
    {"persistentvolume-attach-detach-controller", "volumeattachments"},
    {"certificatesigningrequest-approving-controller", "certificatesigningrequests", "approval"},
    {"certificatesigningrequest-signing-controller", "certificatesigningrequests", "status"},
});

struct Signature {
  std::string_view manager;
  std::optional<Time> time;
  std::string_view subresource;

  static void Describe(auto& f, auto& signature) {
    f.Field(1, "manager", signature.manager);
    f.Field(4, "time", signature.time);
    f.Field(8, "subresource", signature.subresource);
  }
};

// An object, if kube-controller-manager is among those who wrote it last.
struct LastWrite {
  api::ObjectKey key;
  Time time;
  std::vector<std::string> subresources;
  std::string managed_by;

  static void Describe(auto& f, auto& write) {
    f.Nested(1, "metadata", [&](auto& meta) {
      meta.Derived(17, "managedFields", [&](const std::vector<Signature>& all) {
        for (const Signature& each : all) {
          write.time = std::max(write.time, each.time.value_or(Time()));
        }
        for (const Signature& each : all) {
          if (each.manager == kReferenceName && each.time == write.time) {
            write.subresources.emplace_back(each.subresource);
          }
        }
      });
      if (write.subresources.empty()) return;
      meta.Field(1, "name", write.key.name);
      meta.Field(3, "namespace", write.key.ns);
      meta.Derived(11, "labels", [&](const api::MapOf<std::string_view>& labels) {
        for (const auto& [name, value] : labels.entries) {
          if (name == "endpointslice.kubernetes.io/managed-by") write.managed_by = value;
        }
      });
    });
  }
};

// Hands each object that a watch adds or changes to a function, and the whole reply to its reader.
class TappedStream final : public client::ReplyStream {
 public:
  TappedStream(std::unique_ptr<client::ReplyStream> inner, std::function<void(api::Encoded)> see)
      : inner_(std::move(inner)), see_(std::move(see)) {}

  std::optional<Status> Drain(const client::ReplyHandler& handler) override {
    const auto on_head = [&](const client::ReplyHead& head) {
      if (const Result<api::Format> format = api::FormatOf(head.content_type);
          format && head.code == 200) {
        frames_ = api::WatchSplitter::For(*format, std::bind_front(&TappedStream::Read, this));
      }
      return handler.on_head(head);
    };
    const auto on_data = [&](std::string_view data) {
      // The reader goes first, and reports what is wrong with the stream.
      Status read = handler.on_data(data);
      if (frames_ && !(read.ok() && frames_->Feed(data).ok())) frames_.reset();
      return read;
    };
    return inner_->Drain({.on_head = on_head, .on_data = on_data});
  }

 private:
  Status Read(api::Encoded frame) const {
    if (!frame.bytes.contains(kReferenceName)) return {};
    const Result<api::RawEvent> event = api::DecodeEvent(frame);
    if (event &&
        (event->type == api::EventType::kAdded || event->type == api::EventType::kModified)) {
      see_(event->object);
    }
    return {};
  }

  const std::unique_ptr<client::ReplyStream> inner_;
  const std::function<void(api::Encoded)> see_;
  std::unique_ptr<api::WatchSplitter> frames_;
};

}  // namespace

struct SecondManager::Duty {
  Sign sign;
  metrics::Counter* writes = nullptr;
  Instant next_warning = Instant::min();  // Under `mutex_`.
};

class SecondManager::TappedTransport final : public client::Transport {
 public:
  TappedTransport(std::shared_ptr<client::Transport> inner, SecondManager& owner)
      : inner_(std::move(inner)), owner_(owner) {}

  Status Exchange(const client::HttpRequest& request, const client::ReplyHandler& handler,
                  const std::stop_token& stop) override {
    return inner_->Exchange(request, handler, stop);
  }

  Result<std::unique_ptr<client::ReplyStream>> Open(const client::HttpRequest& request,
                                                    std::function<void()> wake,
                                                    const std::stop_token& stop) override {
    Result<std::unique_ptr<client::ReplyStream>> stream =
        inner_->Open(request, std::move(wake), stop);
    const std::string_view path = request.path.substr(0, request.path.find('?'));
    const auto duty = std::ranges::find(owner_.duties_, path.substr(path.rfind('/') + 1),
                                        [](const Duty& each) { return each.sign.resource; });
    if (!stream || duty == owner_.duties_.end()) return stream;
    return std::make_unique<TappedStream>(
        std::move(*stream), std::bind_front(&SecondManager::Inspect, &owner_, duty->sign.resource));
  }

  std::string host() const override { return inner_->host(); }

 private:
  const std::shared_ptr<client::Transport> inner_;
  SecondManager& owner_;
};

SecondManager::SecondManager(const std::vector<controller::Definition>& controllers, Clock& clock,
                             metrics::Registry& metrics)
    : clock_(clock) {
  for (const Sign& sign : kSigns) {
    if (!std::ranges::contains(controllers, sign.controller, &controller::Definition::name)) {
      continue;
    }
    duties_.push_back(
        {.sign = sign,
         .writes = &metrics.GetCounter(kWrites, {{"controller", std::string(sign.controller)}})});
  }
}

SecondManager::~SecondManager() = default;

std::shared_ptr<client::Transport> SecondManager::Tap(
    std::shared_ptr<client::Transport> transport) {
  return std::make_shared<TappedTransport>(std::move(transport), *this);
}

void SecondManager::Inspect(std::string_view resource, api::Encoded object) {
  const Time since = leading_since_;
  LastWrite write;
  if (since == Time::max() || !api::DecodeInto(object, write).ok() || write.time <= since) return;
  for (Duty& duty : duties_) {
    const Sign& sign = duty.sign;
    if (sign.resource != resource || !std::ranges::contains(write.subresources, sign.subresource) ||
        (!sign.managed_by.empty() && sign.managed_by != write.managed_by)) {
      continue;
    }
    // Its signature stays the latest for the rest of that second, whoever writes next.
    const size_t fingerprint = HashOf(sign.controller, write.key.ns, write.key.name,
                                      write.time.time_since_epoch().count());
    const MutexLock lock(mutex_);
    if (counted_.Find(fingerprint) != nullptr) continue;
    counted_.Put(fingerprint, true);
    duty.writes->Increment();
    if (clock_.Now() < duty.next_warning) continue;
    duty.next_warning = clock_.Now() + kWarningPeriod;
    LOG(WARNING) << "two managers run " << sign.controller << ": " << kReferenceName
                 << " has just written " << resource << ' ' << write.key << ". Add -"
                 << sign.controller << " to its --controllers, and likewise for all that run here";
  }
}

}  // namespace skiff::manager
