#include "pkg/controller/policy/resourcequota/controller.h"

#include <unordered_map>

#include "pkg/base/strings.h"
#include "pkg/controller/policy/resourcequota/ledger.h"
#include "pkg/controller/policy/resourcequota/sources.h"
#include "pkg/controller/policy/status_writes.h"

namespace skiff::controller::resourcequota {
namespace {

constexpr settings::Setting<int> kWorkers{
    {.flag = "concurrent-resource-quota-syncs",
     .key = "resourceQuota.workers",
     .preset = "5",
     .help = "How many quotas are synced at once, and as many more that admission is waiting for.",
     .min = 1,
     .configz = "ResourceQuotaController.ConcurrentResourceQuotaSyncs"}};
constexpr settings::Setting<Duration> kSyncPeriod{
    {.flag = "resource-quota-sync-period",
     .key = "resourceQuota.syncPeriod",
     .preset = "5m",
     .help = "How often each quota is added up again, though nothing has changed. 0 is never.",
     .min = 0,
     .configz = "ResourceQuotaController.ResourceQuotaSyncPeriod"}};

// Works out the figures of one quota.
class Pass {
 public:
  Pass(const Quota& quota, Ledger& ledger, Time since, Time now, Clock& clock,
       client::Client& client, const std::stop_token& stop)
      : quota_(quota),
        ledger_(ledger),
        since_(since),
        now_(now),
        clock_(clock),
        client_(client),
        stop_(stop) {}

  // Leaves the account with its new excess, and with all that it has seen released.
  api::NamedAmount Measure(Account& account, const Source& source) {
    const Sum sum = SumCached(account, source);
    Figure figure = PlanFigure(StoredFigure(quota_, account.name), sum.total, account.news,
                               account.excess, clock_.Now());
    if (figure.excess && figure.excess->due <= clock_.Now()) {
      const std::optional<Amount> listed = SumLive(account.meter, source);
      const Amount unchecked = figure.amount;
      figure = PlanAfterList(figure, listed, clock_.Now());
      // In a busy namespace, admission writes the quota during most lists. The evidence must
      // outlast that conflict.
      account.news.released += unchecked - figure.amount;
    }
    account.excess = figure.excess;
    if (figure.excess) RevisitWithin(figure.excess->due - clock_.Now());
    const Amount stored = Amount::Parse(quota_.status.used.Get(account.name)).value_or(Amount());
    return {account.name, Amount(figure.amount.milli(), sum.notation.value_or(stored.notation()))};
  }

  void RevisitWithin(Duration wait) { revisit_ = std::min(wait, revisit_.value_or(wait)); }
  std::optional<Duration> revisit() const { return revisit_; }
  const Status& failed_list() const { return failed_list_; }

 private:
  Sum SumCached(Account& account, const Source& source) {
    const Meter& meter = account.meter;
    if (source.is_counted()) {
      return {.total = Amount::Count(quota_.scopes.empty() ? source.CountIn(quota_.meta.ns) : 0),
              .notation = Amount::Notation::kDecimal};
    }
    const auto [objects, is_new] = cached_.try_emplace(meter.source);
    if (is_new) objects->second = source.ObjectsIn(quota_.meta.ns);
    for (const cache::ObjectPtr& object : objects->second) {
      if (!meter.lapses() || !object->meta.terminating()) continue;
      const Amount before = ChargeOf(meter, quota_.scopes, *object, since_);
      const Amount after = ChargeOf(meter, quota_.scopes, *object, now_);
      if (after < before && ledger_.IsFirstToSeeLapse(account, *object)) {
        account.news.Note(before, after, {});
      }
      const std::optional<Duration> left = UntilLapse(static_cast<const api::Pod&>(*object), now_);
      if (left && after > Amount()) RevisitWithin(*left);
    }
    return SumOf(meter, quota_.scopes, objects->second, now_);
  }

  std::optional<Amount> SumLive(const Meter& meter, const Source& source) {
    const auto [objects, is_new] = listed_.try_emplace(meter.source);
    if (is_new) objects->second = source.ListLive(client_, quota_.meta.ns, stop_);
    if (objects->second) return SumOf(meter, quota_.scopes, *objects->second, now_).total;
    failed_list_ = objects->second.error();
    return std::nullopt;
  }

  const Quota& quota_;
  Ledger& ledger_;
  const Time since_;
  const Time now_;
  Clock& clock_;
  client::Client& client_;
  const std::stop_token stop_;
  std::map<Symbol, Source::Objects> cached_;
  std::map<Symbol, Result<Source::Objects>> listed_;
  std::optional<Duration> revisit_;
  Status failed_list_;
};

class QuotaController final : public Controller {
 public:
  explicit QuotaController(Context& context)
      : clock_(context.clock),
        client_(context.client),
        worker_count_(context.settings.Get(kWorkers)),
        sync_period_(context.settings.Get(kSyncPeriod)),
        list_failures_(context.clock),
        quotas_(context),
        priority_(context.MakeQueue({.name = "resourcequota_priority"})),
        primary_(context.MakeQueue({.name = "resourcequota_primary"})),
        sources_(context, {.on_change = std::bind_front(&QuotaController::OnObject, this),
                           .on_current = std::bind_front(&QuotaController::Queue, this)}) {
    quotas_.cache().AddHandler(std::bind_front(&QuotaController::OnQuota, this));
  }

  void Run(const std::stop_token& stop) override {
    sources_.Start(stop);
    const workqueue::Reconciler reconcile = std::bind_front(&QuotaController::Reconcile, this);
    priority_workers_.emplace(priority_, worker_count_, reconcile, stop);
    primary_workers_.emplace(primary_, worker_count_, reconcile, stop);
    for (const api::Ptr<Quota>& quota : quotas_.cache().List()) Queue(quota->meta.key());
  }

 private:
  void OnQuota(const Quota* before, const Quota* after) {
    if (!primary_.IsOpen()) return;
    if (!before || !after || before->hard != after->hard || before->scopes != after->scopes) {
      Queue((after ? after : before)->meta.key());
    } else if (before->status == after->status) {
      return;
    } else if (MisleadsAdmission(*after)) {
      priority_.Add(after->meta.key());
    } else {
      primary_.AddAfter(after->meta.key(), kArrivalTime);
    }
  }

  void OnObject(const Symbol& source, const api::Object* before, const api::Object* after) {
    const Symbol& ns = (after != nullptr ? after : before)->meta.ns;
    const MutexLock lock(mutex_);
    for (auto entry = ledgers_.lower_bound({.ns = ns});
         entry != ledgers_.end() && entry->first.ns == ns; ++entry) {
      const auto& [key, ledger] = *entry;
      const api::Ptr<Quota> quota = quotas_.cache().Find(key);
      if (!quota) continue;
      if (const auto wait = ledger->Note(*quota, source, before, after, clock_.WallNow())) {
        primary_.AddAfter(key, *wait);
      }
    }
  }

  // Admission enforces other limits than the spec's, or refuses objects for want of a figure.
  bool MisleadsAdmission(const Quota& quota) const {
    return HardDiffers(quota) || std::ranges::any_of(quota.hard, [&](const auto& limit) {
             if (quota.status.used.Has(limit.key)) return false;
             const std::optional<Meter> meter = MeterOf(limit.key);
             return meter && sources_.IsCurrent(meter->source);
           });
  }

  void Queue(const api::ObjectKey& key) {
    const api::Ptr<Quota> quota = quotas_.cache().Find(key);
    (quota && MisleadsAdmission(*quota) ? priority_ : primary_).Add(key);
  }

  // Both queues may hand out the same key. The second worker then leaves it to the first.
  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    MutexLock lock(mutex_);
    if (const auto [busy, is_new] = in_pass_.try_emplace(key, false); !is_new) {
      busy->second = true;
      return workqueue::Settled{};
    }
    lock.Unlock();
    const Status status = Sync(key, stop);
    lock.Lock();
    const bool again = in_pass_.extract(key).mapped();
    lock.Unlock();
    if (again) Queue(key);
    if (status.IsConflict()) return workqueue::Retry{};
    return workqueue::SettledIfOk(status);
  }

  Status Sync(const api::ObjectKey& key, const std::stop_token& stop) {
    const api::Ptr<Quota> quota = quotas_.Find(key);
    const std::shared_ptr<Ledger> ledger = LedgerOf(key, quota.get());
    if (!quota) {
      sources_.Use(key, {});
      return {};
    }
    const Time now = clock_.WallNow();
    auto [accounts, since] = ledger->Open(*quota, now);
    std::set<Symbol> used_sources;
    for (const Account& account : accounts) used_sources.insert(account.meter.source);
    const auto current = sources_.Use(key, used_sources);

    Pass pass(*quota, *ledger, since, now, clock_, client_, stop);
    std::vector<api::NamedAmount> figures;
    for (Account& account : accounts) {
      if (const auto source = current.find(account.meter.source); source != current.end()) {
        figures.push_back(pass.Measure(account, *source->second));
      } else {
        account.excess.reset();
      }
    }
    list_failures_.Failed(StrCat("cannot check the quota ", key.ToString()), pass.failed_list());
    Status written = policy::WriteStatus(client_, quotas_, *quota, PlanStatus(*quota, figures),
                                         "its figures are out of date", stop);
    // A release is spent by a write that may have been stored.
    if (written.ok() || (LeavesDoubt(written) && !written.IsConflict())) {
      for (Account& account : accounts) account.news = {};
    }
    ledger->Close(accounts);

    if (sync_period_ > 0s) pass.RevisitWithin(sync_period_);
    if (pass.revisit()) primary_.AddAfter(key, *pass.revisit());
    return written;
  }

  // Null, and forgotten, without a quota.
  std::shared_ptr<Ledger> LedgerOf(const api::ObjectKey& key, const Quota* quota) {
    const MutexLock lock(mutex_);
    if (quota == nullptr) {
      ledgers_.erase(key);
      return nullptr;
    }
    std::shared_ptr<Ledger>& ledger = ledgers_[key];
    if (!ledger || ledger->uid() != quota->meta.uid) {
      ledger = std::make_shared<Ledger>(quota->meta.uid);
    }
    return ledger;
  }

  Clock& clock_;
  client::Client& client_;
  const int worker_count_;
  const Duration sync_period_;
  FailureLog list_failures_;
  Overlay<Quota> quotas_;

  Mutex mutex_;
  std::map<api::ObjectKey, std::shared_ptr<Ledger>> ledgers_ GUARDED_BY(mutex_);
  std::unordered_map<api::ObjectKey, bool> in_pass_ GUARDED_BY(mutex_);  // Whether it is due again.

  // No ControlLoops: each crew of workers adds to both queues, and so must end before either.
  workqueue::WorkQueue priority_;
  workqueue::WorkQueue primary_;
  Sources sources_;
  std::optional<workqueue::Workers> priority_workers_;
  std::optional<workqueue::Workers> primary_workers_;
};

}  // namespace

Definition Define() {
  return {.name = "resourcequota-controller",
          .alias = "resourcequota",
          .client_name = "resourcequota-controller",
          .event_source = "resourcequota-controller",
          .settings = {kWorkers, kSyncPeriod},
          .create = &Create<QuotaController>,
          .rights = {ToWatch("*", {"*"}), {"", {"resourcequotas/status"}, {"update"}}}};
}

}  // namespace skiff::controller::resourcequota
