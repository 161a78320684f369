#include "pkg/controller/identity/csrcleaner/controller.h"

#include "pkg/base/failure_log.h"
#include "pkg/controller/control_loop.h"
#include "pkg/controller/identity/deletion.h"

namespace skiff::controller::csrcleaner {
namespace {

using Csr = api::CertificateSigningRequest;

constexpr Duration kSweepPause = 1h;
constexpr std::chrono::hours kKeptWhenDone = 1h;
constexpr std::chrono::hours kKeptWhileWaiting = 24h;

class Cleaner final : public Controller {
 public:
  explicit Cleaner(Context& context)
      : requests_(context.Require<Csr>()),
        client_(context.client),
        clock_(context.clock),
        loop_(context, {.name = "certificate_sweeps"}, 1,
              [this](const workqueue::Key&, const std::stop_token& stop) {
                Sweep(stop);
                return workqueue::Revisit{kSweepPause};
              }) {}

  void Run(const std::stop_token& stop) override {
    loop_.Start(stop);
    loop_.queue().Add({});
  }

 private:
  // What fails waits for the next.
  void Sweep(const std::stop_token& stop) {
    const auto plan = [&](const Csr& request) { return PlanDeletion(request, clock_.WallNow()); };
    for (const api::Ptr<Csr>& request : requests_.List()) {
      if (stop.stop_requested()) return;
      const Status status = identity::DeleteIfDue<Csr>(client_, request, plan, stop);
      if (status.ok()) continue;
      failures_.Failed("cannot delete the signing request " + request->meta.name.str(), status);
    }
  }

  const cache::Lister<Csr> requests_;
  client::Client& client_;
  Clock& clock_;
  FailureLog failures_{clock_};
  ControlLoop loop_;  // Its one key stands for the next sweep.
};

}  // namespace

std::optional<std::string_view> PlanDeletion(const Csr& request, Time now) {
  const auto is_over = [&](const std::optional<Time>& since, std::chrono::hours age) {
    return since && now - *since > age;
  };
  if (request.conditions.empty() && is_over(request.creation_time, kKeptWhileWaiting)) {
    return "pending for over a day";
  }
  for (const auto& [type, status, since] : request.conditions) {
    if (type == "Denied" && is_over(since, kKeptWhenDone)) return "denied over an hour ago";
    if (type == "Failed" && is_over(since, kKeptWhenDone)) return "failed over an hour ago";
    if (type != "Approved") continue;
    if (!request.has_certificate) {
      if (is_over(since, kKeptWhileWaiting)) return "approved over a day ago, and never signed";
    } else if (is_over(since, kKeptWhenDone)) {
      return "signed, and approved over an hour ago";
    } else if (is_over(request.not_after, 0h)) {
      return "its certificate has expired";
    }
  }
  return std::nullopt;
}

Definition Define() {
  return {.name = "certificatesigningrequest-cleaner-controller",
          .alias = "csrcleaner",
          .client_name = "certificate-controller",
          .create = Create<Cleaner>,
          .rights = {ToWatch("certificates.k8s.io", {"certificatesigningrequests"}),
                     {"certificates.k8s.io", {"certificatesigningrequests"}, {"get", "delete"}}}};
}

}  // namespace skiff::controller::csrcleaner
