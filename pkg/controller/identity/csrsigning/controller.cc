#include "pkg/controller/identity/csrsigning/controller.h"

#include <map>

#include "pkg/base/base64.h"
#include "pkg/controller/identity/csr/passes.h"
#include "pkg/controller/identity/csr/signers.h"
#include "pkg/controller/identity/csrsigning/authority.h"
#include "pkg/controller/identity/csrsigning/settings.h"
#include "pkg/server/reloaded.h"

namespace skiff::controller::csrsigning {
namespace {

using csr::Csr;
using Paths = std::vector<std::string>;  // Of a certificate, and of its key.
using ReloadedCa = server::Reloaded<std::shared_ptr<const Authority>>;

constexpr int kWorkersPerSigner = 5;

Paths PathsOf(const settings::Values& settings, const CaFiles& ca) {
  return {settings.Get(ca.cert).text, settings.Get(ca.key).text};
}

int CountGiven(const settings::Values& settings, const CaFiles& ca) {
  return 2 - static_cast<int>(std::ranges::count(PathsOf(settings, ca), std::string()));
}

std::string FlagsOf(const CaFiles& ca) {
  return StrCat("--", ca.cert.row.flag, " and --", ca.key.row.flag);
}

Result<std::shared_ptr<const Authority>> ParseCa(const std::vector<std::string>& texts) {
  Result<Authority> authority = Authority::Parse(texts[0], texts[1]);
  if (!authority) return authority.error();
  return std::make_shared<const Authority>(std::move(*authority));
}

Status CheckFiles(const settings::Values& settings, const CaFiles& ca) {
  return ReloadedCa::Load(PathsOf(settings, ca), ParseCa, SystemClock()).status().In(FlagsOf(ca));
}

Status Check(const settings::Values& settings) {
  for (const CaFiles& ca : kOwnCas) {
    const int given = CountGiven(settings, ca);
    if (given == 0) continue;
    if (CountGiven(settings, kCommonCa) > 0) {
      return Invalid(StrCat(FlagsOf(ca), ": cannot be combined with ", FlagsOf(kCommonCa)));
    }
    if (given == 1) return Invalid(FlagsOf(ca) + ": give both or neither");
    if (Status usable = CheckFiles(settings, ca); !usable.ok()) return usable;
  }
  return CountGiven(settings, kCommonCa) == 2 ? CheckFiles(settings, kCommonCa) : Status();
}

using Cas = std::map<csr::Signer, std::shared_ptr<ReloadedCa>>;

Cas LoadCas(const settings::Values& settings, Clock& clock) {
  std::map<Paths, std::shared_ptr<ReloadedCa>> loaded;
  Cas cas;
  for (size_t signer = 0; signer < kOwnCas.size(); ++signer) {
    const CaFiles& files = CountGiven(settings, kCommonCa) == 2 ? kCommonCa : kOwnCas[signer];
    if (CountGiven(settings, files) != 2) continue;
    const Paths paths = PathsOf(settings, files);
    std::shared_ptr<ReloadedCa>& ca = loaded[paths];
    if (!ca) {
      // The files were good at the start, but after a restore of etcd they may be half replaced.
      Result<std::unique_ptr<ReloadedCa>> now = ReloadedCa::Load(paths, ParseCa, clock);
      ca = now ? std::move(*now) : std::make_unique<ReloadedCa>(paths, ParseCa, clock);
    }
    cas.emplace(static_cast<csr::Signer>(signer), ca);
  }
  return cas;
}

class Signer final : public Controller {
 public:
  explicit Signer(Context& context)
      : requests_(context.Require<Csr>()),
        client_(context.client),
        clock_(context.clock),
        longest_(context.settings.Get(kLongestLifetime)),
        cas_(LoadCas(context.settings, clock_)),
        loop_(context, csr::Queue(), kWorkersPerSigner * static_cast<int>(cas_.size()),
              std::bind_front(&Signer::Reconcile, this)) {
    loop_.For(requests_);
  }

  void Run(const std::stop_token& stop) override { loop_.Start(stop); }

 private:
  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    const auto is_due = [&](const Csr& request) {
      const std::optional<csr::Signer> signer = csr::SignerNamed(request.signer_name);
      return signer && cas_.contains(*signer) && AwaitsSignature(request);
    };
    return csr::WorkOnLive(
        requests_, client_, key, is_due, [&](csr::LiveCsr& live) { return Sign(live, stop); },
        stop);
  }

  workqueue::Outcome Sign(csr::LiveCsr& live, const std::stop_token& stop) {
    const csr::Signer signer = csr::SignerNamed(live.typed->signer_name).value();
    const Result<csr::Request> request = csr::ReadSpec(live.json["spec"]);
    if (!request) return workqueue::Retry{.cause = request.error()};
    if (const std::optional<std::string> broken = csr::BrokenRule(signer, *request)) {
      csr::AddCondition(live, Json::Object({{"type", "Failed"},
                                            {"status", "True"},
                                            {"reason", "SignerValidationFailure"},
                                            {"message", *broken},
                                            {"lastUpdateTime", FormatTime(clock_.WallNow())}}));
      return csr::WriteBack(client_, live, "status", "it fails: " + EscapeControls(*broken), stop);
    }
    // A certificate is final, so a CA that has just been replaced must sign no more.
    const std::shared_ptr<const Authority> ca = cas_.at(signer)->Get(/*pause=*/0s);
    if (!ca) return workqueue::Retry{.cause = Failed("the CA's files cannot be used")};
    const Result<std::string> certificate = ca->Issue(*request, longest_, clock_.WallNow());
    if (!certificate) return workqueue::Retry{.cause = certificate.error()};
    live.json.Edit("status").Set("certificate", Json(EncodeBase64(*certificate)));
    return csr::WriteBack(client_, live, "status", "it is approved, and gets its certificate",
                          stop);
  }

  const cache::Lister<Csr> requests_;
  client::Client& client_;
  Clock& clock_;
  const Duration longest_;
  const Cas cas_;
  ControlLoop loop_;
};

}  // namespace

bool AwaitsSignature(const Csr& request) {
  return !request.has_certificate && request.IsTrue("Approved") && !request.Has("Denied") &&
         !request.IsTrue("Failed");
}

Definition Define() {
  constexpr std::string_view kGroup = "certificates.k8s.io";
  Definition definition{.name = "certificatesigningrequest-signing-controller",
                        .alias = "csrsigning",
                        .client_name = "certificate-controller",
                        .settings = {kCommonCa.cert, kCommonCa.key, kLongestLifetime},
                        .create = Create<Signer>,
                        .rights = {ToWatch(kGroup, {"certificatesigningrequests"}),
                                   {kGroup, {"certificatesigningrequests"}, {"get"}},
                                   {kGroup, {"certificatesigningrequests/status"}, {"update"}},
                                   {kGroup, {"signers"}, {"sign"}}},
                        .check = Check};
  for (const CaFiles& ca : kOwnCas) {
    definition.settings.emplace_back(ca.cert);
    definition.settings.emplace_back(ca.key);
  }
  return definition;
}

}  // namespace skiff::controller::csrsigning
