#include "pkg/leaderelection/elector.h"

#include <gtest/gtest.h>

#include <atomic>
#include <map>
#include <thread>

#include "pkg/base/strings.h"
#include "pkg/settings/value_text.h"
#include "test/fakes/fake_world.h"

namespace skiff::leaderelection {
namespace {

using fakes::ErrorReply;
using fakes::Eventually;
using fakes::FakeClock;
using fakes::FakeReply;
using fakes::SeenRequest;

constexpr const char* kLeases = "/apis/coordination.k8s.io/v1/namespaces/ns/leases";
constexpr const char* kGet = "GET /apis/coordination.k8s.io/v1/namespaces/ns/leases/lock";

Options Us() {
  return {.enabled = true,
          .lease_duration = 15900ms,
          .renew_deadline = 10s,
          .retry_period = 2s,
          .lease = {.ns = "ns", .name = "lock"},
          .identity = "us"};
}

// One stored Lease, which refuses a stale resourceVersion.
class LeaseTest : public testing::Test {
 protected:
  LeaseTest() {
    world_.server->On(StrCat("GET ", kLeases, "?"), fakes::ListReply({}, "77"));
    world_.server->On(kGet, [this](const SeenRequest& /*request*/) {
      const std::optional<api::Lease> lease = Stored();
      return lease ? FakeReply{.body = api::ToJson(*lease).text()} : ErrorReply(404, "lock");
    });
    world_.server->On("POST ", [this](const SeenRequest& request) { return Write(request); });
    world_.server->On("PUT ", [this](const SeenRequest& request) { return Write(request); });
  }

  std::optional<api::Lease> Stored() {
    const std::scoped_lock lock(mutex_);
    return stored_;
  }
  api::LeaseSpec Spec() { return Stored().value_or(api::Lease()).spec; }

  std::string Store(const api::LeaseSpec& spec) {
    api::Lease lease;
    lease.meta = {.ns = "ns", .name = "lock", .finalizers = {"theirs"}};
    lease.spec = spec;
    const std::scoped_lock lock(mutex_);
    return StoreLocked(lease);
  }

  void DeleteLease() {
    const std::scoped_lock lock(mutex_);
    stored_.reset();
  }

  // The next write takes effect, but gets no answer.
  void LoseNextReply() { lose_reply_ = true; }

  FakeReply Write(const SeenRequest& request) {
    const api::Lease lease = *api::Decode<api::Lease>({.bytes = request.body}).value();
    const std::scoped_lock lock(mutex_);
    if (lease.meta.resource_version != (stored_ ? stored_->meta.resource_version : Symbol())) {
      return ErrorReply(409);
    }
    const std::string body = StoreLocked(lease);
    if (lose_reply_.exchange(false)) return {.code = 0, .ending = {Fault::kBroken, "cut"}};
    return {.body = body};
  }

  fakes::FakeWorld world_;

 private:
  std::string StoreLocked(api::Lease lease) {
    lease.meta.uid = "uid";
    lease.meta.resource_version = std::to_string(++version_);
    stored_ = lease;
    return api::ToJson(lease).text();
  }

  std::mutex mutex_;
  std::optional<api::Lease> stored_;
  int version_ = 0;
  std::atomic<bool> lose_reply_ = false;
};

class LeaseLockTest : public LeaseTest {
 protected:
  std::optional<Holder> AttemptAfter(Duration wait) {
    world_.clock.Step(wait);
    const Result<Holder> holder = lock_.Attempt({});
    return holder ? std::optional(*holder) : std::nullopt;
  }

  LeaseLock lock_{Us(), world_.client, world_.clock};
};

TEST_F(LeaseLockTest, CreatesTheLeaseAndRenewsItWithoutReading) {
  EXPECT_EQ(AttemptAfter(0s), Holder::kUs);
  EXPECT_EQ(AttemptAfter(2s), Holder::kUs);
  EXPECT_EQ(Spec(), (api::LeaseSpec{.holder = "us",
                                    .duration_seconds = 15,
                                    .acquire_time = FakeClock::kStart,
                                    .renew_time = FakeClock::kStart + 2s}));
  EXPECT_EQ(world_.server->Seen(kGet).size(), 1U);
}

TEST_F(LeaseLockTest, WaitsOutTheLeasesOwnDurationFromTheLastChangeSeen) {
  api::LeaseSpec theirs{.holder = "other",
                        .duration_seconds = 40,
                        .transitions = 3,
                        .renew_time = FakeClock::kStart - 9999h};
  Store(theirs);
  EXPECT_EQ(AttemptAfter(0s), Holder::kOther);
  theirs.renew_time = FakeClock::kStart + 9999h;
  Store(theirs);
  EXPECT_EQ(AttemptAfter(39s), Holder::kOther);
  Store(theirs);  // A new resourceVersion is no renewal.
  EXPECT_EQ(AttemptAfter(39s), Holder::kOther);
  EXPECT_TRUE(world_.server->Writes().empty());

  EXPECT_EQ(AttemptAfter(1s), Holder::kUs);
  const Time now = world_.clock.WallNow();
  EXPECT_EQ(Spec(), (api::LeaseSpec{.holder = "us",
                                    .duration_seconds = 15,
                                    .transitions = 4,
                                    .acquire_time = now,
                                    .renew_time = now}));
  EXPECT_TRUE(lock_.lease().meta.HasFinalizer("theirs"));
}

TEST_F(LeaseLockTest, TakesAFreeLeaseAtOnceUnlessItLosesTheRace) {
  Store({.duration_seconds = 60});
  world_.server->Once("PUT ", ErrorReply(409));
  EXPECT_EQ(AttemptAfter(0s), std::nullopt);
  EXPECT_EQ(AttemptAfter(0s), Holder::kUs);
}

TEST_F(LeaseLockTest, AWinThatCameLateCountsOnlyOnceItIsRenewed) {
  world_.server->On("POST ", [this](const SeenRequest& request) {
    world_.clock.Step(11s);
    return Write(request);
  });
  EXPECT_EQ(AttemptAfter(0s), Holder::kUs);
  EXPECT_EQ(lock_.claimed_at(), world_.clock.SinceBoot());
  EXPECT_EQ(Spec().renew_time, world_.clock.WallNow());
}

TEST_F(LeaseLockTest, ALateWinThatAnotherHasOvertakenLeavesACandidate) {
  world_.server->On("POST ", [this](const SeenRequest& request) {
    world_.clock.Step(16s);
    FakeReply won = Write(request);
    Store({.holder = "other", .duration_seconds = 15});
    return won;
  });
  EXPECT_EQ(AttemptAfter(0s), Holder::kOther);
  EXPECT_EQ(AttemptAfter(15s), Holder::kUs);
}

TEST_F(LeaseLockTest, WritesNothingAfterAFailedRead) {
  world_.server->Once(kGet, ErrorReply(500));
  EXPECT_EQ(AttemptAfter(0s), std::nullopt);
  EXPECT_TRUE(world_.server->Writes().empty());
}

TEST_F(LeaseLockTest, RenewsThroughALostReplyAndRepairsADeletedLease) {
  ASSERT_EQ(AttemptAfter(0s), Holder::kUs);
  LoseNextReply();
  EXPECT_EQ(AttemptAfter(2s), Holder::kUs);
  EXPECT_EQ(Spec().acquire_time, FakeClock::kStart);
  EXPECT_EQ(Spec().transitions, 0);
  DeleteLease();
  EXPECT_EQ(AttemptAfter(2s), Holder::kUs);
  EXPECT_EQ(Spec().holder, "us");
}

TEST_F(LeaseLockTest, NeverTakesTheLeaseBackOrReleasesAnothers) {
  ASSERT_EQ(AttemptAfter(0s), Holder::kUs);
  Store({.holder = "other"});
  EXPECT_FALSE(lock_.Release({}).value());
  EXPECT_EQ(AttemptAfter(1h), Holder::kOther);
  EXPECT_EQ(Spec().holder, "other");
}

TEST_F(LeaseLockTest, ReleasesEvenFromAStaleCopy) {
  Store({.transitions = 6});
  ASSERT_EQ(AttemptAfter(0s), Holder::kUs);
  Store(Spec());
  world_.clock.Step(1s);
  EXPECT_TRUE(lock_.Release({}).value());
  const Time now = world_.clock.WallNow();
  EXPECT_EQ(Spec(),
            (api::LeaseSpec{
                .duration_seconds = 1, .transitions = 7, .acquire_time = now, .renew_time = now}));
}

class ElectorTest : public LeaseTest {
 protected:
  void TearDown() override {
    hanging_ = false;
    hanging_.notify_all();
  }

  void Lead() {
    elector_.Start();
    ASSERT_TRUE(Eventually([&] { return !world_.events.All().empty(); }));
  }

  // Returns once a renewal, begun a retry period later, hangs.
  void HangARenewal() {
    hanging_ = true;
    world_.server->On("PUT ", [this](const SeenRequest& request) {
      hanging_.wait(true);
      return Write(request);
    });
    world_.clock.Step(2s);
    ASSERT_TRUE(Eventually([&] { return !world_.server->Seen("PUT ").empty(); }));
  }

  bool GaugeIs(int value) {
    return world_.metrics.Render().contains(
        StrCat("leader_election_master_status{name=\"lock\"} ", value));
  }

  std::atomic<bool> hanging_ = false;
  std::atomic<int> elections_ = 0;
  std::atomic<int> losses_ = 0;
  Elector elector_{
      Us(),           world_.client,
      world_.events,  world_.clock,
      world_.metrics, {.on_elected = [this] { ++elections_; }, .on_lost = [this] { ++losses_; }}};
};

TEST_F(ElectorTest, AnnouncesItsElectionAndReleasesTheLease) {
  EXPECT_FALSE(elector_.MayWrite());
  EXPECT_TRUE(GaugeIs(0));
  Lead();
  EXPECT_TRUE(elector_.MayWrite());
  EXPECT_TRUE(GaugeIs(1));
  EXPECT_EQ(elections_, 1);
  const client::Event event = world_.events.All().front();
  EXPECT_EQ(event.message, "us became leader");
  EXPECT_EQ(event.object.kind, "Lease");

  elector_.Release(1s);
  EXPECT_EQ(Spec().holder, "");
  EXPECT_FALSE(elector_.MayWrite());
  EXPECT_TRUE(GaugeIs(0));
  EXPECT_EQ(losses_, 0);
}

TEST_F(ElectorTest, TakesAReleasedLeaseWithoutWaitingForItsNextPoll) {
  world_.server->Once(kGet, {.body = Store({.holder = "other", .duration_seconds = 60})});
  elector_.Start();
  ASSERT_TRUE(Eventually([&] { return world_.server->Seen().size() >= 3; }));
  const std::string watch = world_.server->Seen("WATCH ").at(0).line;
  EXPECT_TRUE(watch.contains("fieldSelector=metadata.name%3Dlock") &&
              watch.contains("resourceVersion=77"))
      << watch;
  world_.server->SendEvent(kLeases, "MODIFIED", Store({.duration_seconds = 1}));
  EXPECT_TRUE(Eventually([&] { return elector_.MayWrite(); }));
}

TEST_F(ElectorTest, PollsWhereItMayNotWatch) {
  world_.server->On("WATCH ", ErrorReply(403));
  world_.server->Once(kGet, ErrorReply(500));
  elector_.Start();
  ASSERT_TRUE(Eventually([&] { return world_.server->Seen().size() >= 3; }));
  world_.clock.Step(4400ms);
  EXPECT_TRUE(Eventually([&] { return elector_.MayWrite(); }));
}

TEST_F(ElectorTest, LosesOnTimeWhileARequestHangs) {
  Lead();
  HangARenewal();
  world_.clock.Step(8s - 1ms);
  EXPECT_TRUE(elector_.MayWrite());
  world_.clock.Step(1ms);
  EXPECT_TRUE(Eventually([&] { return losses_ == 1; }));
  EXPECT_FALSE(elector_.MayWrite());
  EXPECT_TRUE(elector_.CheckHealth().ok());
  world_.clock.Step(26s);
  EXPECT_FALSE(elector_.CheckHealth().ok());
}

TEST_F(ElectorTest, CountsTheDeadlineFromWhenARenewalBegan) {
  Lead();
  HangARenewal();
  world_.clock.Step(7s);
  world_.server->On("PUT ", ErrorReply(500));
  hanging_ = false;
  hanging_.notify_all();
  ASSERT_TRUE(Eventually([&] { return world_.server->Seen("PUT ").size() >= 2; }));
  world_.clock.Step(3s - 1ms);
  EXPECT_TRUE(elector_.MayWrite());
  world_.clock.Step(1ms);
  EXPECT_FALSE(elector_.MayWrite());
}

TEST_F(ElectorTest, CountsItsTermFromTheWinningWriteAndNotFromTheReadOrTheReply) {
  world_.server->On(kGet, [this](const SeenRequest& /*request*/) {
    world_.clock.Step(1min);
    return ErrorReply(404, "lock");
  });
  world_.server->On("POST ", [this](const SeenRequest& request) {
    world_.server->On(kGet, ErrorReply(500));
    world_.clock.Step(4s);
    return Write(request);
  });
  world_.server->On("PUT ", ErrorReply(500));
  Lead();
  world_.clock.Step(6s - 1ms);
  EXPECT_TRUE(elector_.MayWrite());
  world_.clock.Step(1ms);
  EXPECT_FALSE(elector_.MayWrite());
}

TEST_F(ElectorTest, WritesNothingAfterAPause) {
  Lead();
  world_.clock.Step(10s);
  EXPECT_FALSE(elector_.MayWrite());
  elector_.Release(1s);
  EXPECT_TRUE(Eventually([&] { return losses_ == 1; }));
  EXPECT_EQ(world_.server->Writes().size(), 1U);
}

TEST_F(ElectorTest, LosesOnceItReadsAnotherHolder) {
  Lead();
  Store({.holder = "other", .duration_seconds = 15});
  world_.clock.Step(2s);
  EXPECT_TRUE(Eventually([&] { return losses_ == 1; }));
  EXPECT_TRUE(GaugeIs(0));
}

TEST_F(ElectorTest, GivesUpOnAReleaseThatHangs) {
  Lead();
  HangARenewal();
  std::atomic<bool> returned = false;
  const std::jthread releasing([&] {
    elector_.Release(1s);
    returned = true;
  });
  ASSERT_TRUE(Eventually([&] { return !elector_.MayWrite(); }));
  world_.clock.Step(1s);
  EXPECT_TRUE(Eventually([&] { return returned.load(); }));
  EXPECT_EQ(losses_, 0);
}

// Flags without "--leader-elect".
Result<Options> FromFlags(const std::map<std::string, std::string>& flags) {
  settings::Values values;
  for (const settings::AnySetting& setting : Settings()) {
    const auto given =
        flags.find(std::string(setting.row.flag.substr(std::size("leader-elect") - 1)));
    if (given != flags.end())
      values.SetAny(setting, settings::ParseValue(setting, given->second).value());
  }
  return OptionsFrom(values);
}

TEST(OptionsTest, DefaultsGiveEachProcessAnIdentityOfItsOwn) {
  const Options options = FromFlags({}).value();
  EXPECT_EQ(options.lease.ToString(), "kube-system/skiff");
  EXPECT_NE(options.identity, FromFlags({})->identity);
  EXPECT_EQ(ClientOptionsFor(options, {}).timeout, 5s);
}

TEST(OptionsTest, ErrorsNameTheFlags) {
  const std::vector<std::pair<std::map<std::string, std::string>, std::string>> cases = {
      {{{"-lease-duration", "10s"}},
       "--leader-elect-lease-duration (10s) must be greater than --leader-elect-renew-deadline "
       "(10s)"},
      {{{"-renew-deadline", "2400ms"}}, "1.2 times --leader-elect-retry-period (2s)"},
      {{{"-retry-period", "0"}}, "--leader-elect-retry-period (0s) must be greater than zero"},
      {{{"-lease-duration", "900ms"}, {"-renew-deadline", "500ms"}, {"-retry-period", "1ms"}},
       "must be at least 1s"},
      {{{"-resource-name", "a/b"}}, "--leader-elect-resource-name"},
      {{{"-resource-namespace", ""}}, "--leader-elect-resource-namespace"},
  };
  for (auto [flags, words] : cases) {
    EXPECT_TRUE(FromFlags(flags).status().message().contains(words)) << words;
    flags[""] = "false";
    EXPECT_TRUE(FromFlags(flags).has_value()) << words;
  }
}

}  // namespace
}  // namespace skiff::leaderelection
