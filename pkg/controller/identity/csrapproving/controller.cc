#include "pkg/controller/identity/csrapproving/controller.h"

#include <glog/logging.h>

#include "pkg/base/strings.h"
#include "pkg/controller/identity/csr/passes.h"
#include "pkg/controller/identity/csr/signers.h"

namespace skiff::controller::csrapproving {
namespace {

using csr::Csr;

constexpr int kWorkers = 5;

// A right that gets a request approved.
struct Ground {
  std::string_view subresource;
  std::string_view message;
};
constexpr Ground kRenewal{
    "selfnodeclient", "Auto approving self kubelet client certificate after SubjectAccessReview."};
constexpr Ground kAnyNode{"nodeclient",
                          "Auto approving kubelet client certificate after SubjectAccessReview."};

bool IsUndecided(const Csr& request) {
  return csr::SignerNamed(request.signer_name) == csr::Signer::kKubeletClient &&
         !request.has_certificate && !request.Has("Approved") && !request.Has("Denied");
}

// What to ask about, in order. None for a request that is not ours to approve.
std::vector<Ground> PlanReviews(const csr::Request& request, const JsonValue& username) {
  if (csr::BrokenRule(csr::Signer::kKubeletClient, request)) return {};
  const std::string* sender = username.AsString();
  if (sender != nullptr && *sender == request.subject.CommonName()) return {kRenewal, kAnyNode};
  return {kAnyNode};
}

Json Review(const JsonValue& spec, const Ground& ground) {
  Json question = Json::Object({{"user", spec["username"].ToJson()}});
  for (const std::string_view member : {"uid", "groups", "extra"}) {
    if (!spec[member].IsNull()) question.Set(member, spec[member].ToJson());
  }
  question.Set("resourceAttributes", Json::Object({{"verb", "create"},
                                                   {"group", Csr::kResource.group},
                                                   {"version", "*"},
                                                   {"resource", Csr::kResource.plural},
                                                   {"subresource", ground.subresource}}));
  return Json::Object({{"apiVersion", "authorization.k8s.io/v1"},
                       {"kind", "SubjectAccessReview"},
                       {"spec", question}});
}

class Approver final : public Controller {
 public:
  explicit Approver(Context& context)
      : requests_(context.Require<Csr>()),
        client_(context.client),
        loop_(context, csr::Queue(), kWorkers, std::bind_front(&Approver::Reconcile, this)) {
    loop_.For(requests_);
  }

  void Run(const std::stop_token& stop) override { loop_.Start(stop); }

 private:
  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    return csr::WorkOnLive(
        requests_, client_, key, IsUndecided,
        [&](csr::LiveCsr& live) { return Decide(live, stop); }, stop);
  }

  workqueue::Outcome Decide(csr::LiveCsr& live, const std::stop_token& stop) {
    const JsonValue& spec = live.json["spec"];
    const Result<csr::Request> request = csr::ReadSpec(spec);
    if (!request) return workqueue::Retry{.cause = request.error()};
    const std::vector<Ground> grounds = PlanReviews(*request, spec["username"]);
    if (grounds.empty()) return workqueue::Settled{};
    for (const Ground& ground : grounds) {
      const Result<bool> allowed = Ask(Review(spec, ground), stop);
      if (!allowed) return workqueue::Retry{.cause = allowed.error().In("SubjectAccessReview")};
      if (!*allowed) continue;
      csr::AddCondition(live, Json::Object({{"type", "Approved"},
                                            {"status", "True"},
                                            {"reason", "AutoApproved"},
                                            {"message", ground.message}}));
      return csr::WriteBack(client_, live, "approval",
                            StrCat("its sender has the right ", ground.subresource), stop);
    }
    // No event would tell of a right that is granted later.
    VLOG(4) << "the sender of the signing request " << live.typed->meta.key()
            << " has no right to its approval";
    return workqueue::Retry{};
  }

  Result<bool> Ask(const Json& review, const std::stop_token& stop) {
    const Result<client::Reply> reply =
        client_.rest().Call({.method = "POST",
                             .path = "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                             .body = review.text()},
                            stop);
    if (!reply) return reply.error();
    const Result<JsonValue> answer = JsonValue::Parse(reply->body);
    if (!answer) return answer.error();
    return (*answer)["status"]["allowed"].ToJson() == Json(true);
  }

  const cache::Lister<Csr> requests_;
  client::Client& client_;
  ControlLoop loop_;
};

}  // namespace

Definition Define() {
  constexpr std::string_view kGroup = "certificates.k8s.io";
  return {.name = "certificatesigningrequest-approving-controller",
          .alias = "csrapproving",
          .client_name = "certificate-controller",
          .create = Create<Approver>,
          .rights = {ToWatch(kGroup, {"certificatesigningrequests"}),
                     {kGroup, {"certificatesigningrequests"}, {"get"}},
                     {kGroup, {"certificatesigningrequests/approval"}, {"update"}},
                     {kGroup, {"signers"}, {"approve"}},
                     {"authorization.k8s.io", {"subjectaccessreviews"}, {"create"}}}};
}

}  // namespace skiff::controller::csrapproving
