#include "pkg/controller/identity/tokencleaner/controller.h"

#include "pkg/controller/control_loop.h"
#include "pkg/controller/identity/deletion.h"

namespace skiff::controller::tokencleaner {
namespace {

using Token = api::BootstrapToken;

class Cleaner final : public Controller {
 public:
  explicit Cleaner(Context& context)
      : tokens_(context.Require<Token>()),
        client_(context.client),
        clock_(context.clock),
        loop_(context, {.name = "token_cleaner"}, 1, std::bind_front(&Cleaner::Reconcile, this)) {
    loop_.For(tokens_);
  }

  void Run(const std::stop_token& stop) override { loop_.Start(stop); }

 private:
  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    const api::Ptr<Token> token = tokens_.Find(key);
    if (!token || !token->expiration) return workqueue::Settled{};
    const Time now = clock_.WallNow();
    if (!token->HasExpired(now)) return workqueue::Revisit{token->WaitForExpiry(now)};
    return workqueue::SettledIfOk(identity::DeleteIfDue<Token>(
        client_, token, [&](const Token& seen) { return PlanDeletion(seen, now); }, stop));
  }

  const cache::Lister<Token> tokens_;
  client::Client& client_;
  Clock& clock_;
  ControlLoop loop_;
};

}  // namespace

std::optional<std::string_view> PlanDeletion(const Token& token, Time now) {
  if (!token.IsToken() || !token.HasExpired(now)) return std::nullopt;
  return "the bootstrap token has expired";
}

Definition Define() {
  return {.name = "token-cleaner-controller",
          .alias = "tokencleaner",
          .client_name = "token-cleaner",
          .create = Create<Cleaner>,
          .rights = {ToWatch("", {"secrets"}), {"", {"secrets"}, {"get", "delete"}}}};
}

}  // namespace skiff::controller::tokencleaner
