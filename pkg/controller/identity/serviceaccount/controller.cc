#include "pkg/controller/identity/serviceaccount/controller.h"

#include "pkg/controller/control_loop.h"
#include "pkg/controller/identity/accounts.h"

namespace skiff::controller::serviceaccount {
namespace {

constexpr std::string_view kName = "default";

class DefaultAccounts final : public Controller {
 public:
  explicit DefaultAccounts(Context& context)
      : namespaces_(context.Require<api::Namespace>()),
        accounts_(context.Require<api::ServiceAccount>()),
        client_(context.client),
        loop_(context, {.name = "serviceaccount"}, 1,
              std::bind_front(&DefaultAccounts::Reconcile, this)) {
    loop_.For(namespaces_, {.on_update = Changed(&api::Namespace::phase)});
    accounts_.AddHandler([this](const api::ServiceAccount* before, const api::Object* after) {
      if (after == nullptr && before->meta.name == kName)
        loop_.queue().Add({.name = before->meta.ns});
    });
    // One that we made may have come and gone unseen.
    accounts_.informer()->AddRelistHandler([this] { QueueAll(namespaces_, loop_); });
  }

  void Run(const std::stop_token& stop) override { loop_.Start(stop); }

 private:
  workqueue::Outcome Reconcile(const workqueue::Key& space, const std::stop_token& stop) {
    const api::ObjectKey key{.ns = space.name, .name = kName};
    if (!IsActive(namespaces_.Find(space)) || accounts_.Find(key)) return workqueue::Settled{};
    const Json account = Json::Object({{"apiVersion", "v1"},
                                       {"kind", "ServiceAccount"},
                                       {"metadata", Json::Object({{"name", kName}})}});
    const Status made =
        client_.Create<api::ServiceAccount>(key, account, "its namespace lacks it", stop).status();
    // Another 409, as from a quota that two requests charge at once, has made nothing.
    if (made.api().reason == "AlreadyExists" || LostItsNamespace(made, key.ns)) {
      return workqueue::Settled{};
    }
    return workqueue::SettledIfOk(made);
  }

  const cache::Lister<api::Namespace> namespaces_;
  const cache::Lister<api::ServiceAccount> accounts_;
  const client::DynamicClient client_;
  ControlLoop loop_;
};

}  // namespace

Definition Define() {
  return {.name = "serviceaccount-controller",
          .alias = "serviceaccount",
          .client_name = "service-account-controller",
          .create = Create<DefaultAccounts>,
          .rights = {ToWatch("", {"namespaces", "serviceaccounts"}),
                     {"", {"serviceaccounts"}, {"create"}}}};
}

}  // namespace skiff::controller::serviceaccount
