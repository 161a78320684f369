#include "pkg/controller/policy/resourcequota/plan.h"

#include <gtest/gtest.h>

#include "pkg/api/storage/claim.h"
#include "pkg/base/strings.h"
#include "pkg/controller/policy/resourcequota/controller.h"
#include "pkg/controller/policy/resourcequota/ledger.h"
#include "test/fakes/passes.h"

namespace skiff::controller::resourcequota {
namespace {

constexpr Instant kStart;
const Time kNow = ParseTime("2030-01-01T00:00:00Z").value();

Amount N(int count) { return Amount::Count(count); }

// "FIGURE", or "FIGURE LASTING-EXCESS SECONDS-OF-THE-LIST"
std::string Show(const Figure& figure) {
  if (!figure.excess) return figure.amount.ToString();
  return StrCat(figure.amount.ToString(), ' ', figure.excess->lasting.ToString(), ' ',
                ToSeconds(figure.excess->due - kStart));
}

TEST(QuotaNames, AreKnownOrNot) {
  for (const auto& [name, wanted] : std::vector<std::pair<std::string, std::string>>{
           {"requests.example.com/gpu", "pods example.com/gpu"},
           {"requests.kubernetes.io/batteries", "unknown"},
           {"example.com/gpu", "unknown"},
           {"limits.hugepages-2Mi", "unknown"},
           {"storage", "unknown"},
           {"requests.a.storageclass.storage.k8s.io/requests.storage",
            "persistentvolumeclaims requests.a"},
           {"a.storageclass.storage.k8s.io/pods", "unknown"},
           {"count/events", "unknown"},
           {"count/events.events.k8s.io", "unknown"},
           {"count/events.example.com", "count/events.example.com "},
           {"secrets", "count/secrets "}}) {
    const std::optional<Meter> meter = MeterOf(name);
    EXPECT_EQ(meter ? StrCat(meter->source, ' ', meter->subject) : "unknown", wanted) << name;
  }
}

TEST(QuotaScopes, AnyAttributesClassOfAClaimMayMeetThem) {
  const struct {
    api::LabelRequirement scope;
    Symbol wanted, current;
    int charge;
  } cases[] = {{{"VolumeAttributesClass", "In", {"old"}}, "new", "old", 1},
               {{"VolumeAttributesClass", "NotIn", {"old"}}, "new", "old", 1},
               {{"VolumeAttributesClass", "NotIn", {"old"}}, "", "old", 0},
               {{"VolumeAttributesClass", "NotIn", {"old"}}, "", "", 1},
               {{"VolumeAttributesClass", "Exists"}, "", "", 0},
               {{"VolumeAttributesClass", "Unheard"}, "", "", 0},
               {{"NotBestEffort", "Exists"}, "", "", 0}};
  for (const auto& each : cases) {
    api::PersistentVolumeClaim claim;
    claim.attributes_class = each.wanted;
    claim.current_attributes_class = each.current;
    EXPECT_EQ(ChargeOf(*MeterOf("persistentvolumeclaims"), {each.scope}, claim, kNow),
              N(each.charge))
        << each.scope.op << ' ' << each.wanted << ' ' << each.current;
  }
}

TEST(QuotaFigure, FallsAtOnceOnlyByWhatWasReleased) {
  const Excess one{.lasting = N(1), .sum = N(2), .due = kStart + 1s};
  const struct {
    std::optional<Amount> stored;
    int sum;
    News news;
    std::optional<Excess> earlier;
    std::string_view wanted;
  } cases[] = {
      {{}, 2, {}, {}, "2"},
      {N(1), 2, {}, one, "2"},
      {N(3), 2, {.released = N(5)}, {}, "2"},
      {N(5), 2, {.released = N(1)}, {}, "4 2 5"},
      {N(5), 2, {}, one, "5 1 1"},
      // The excess was an object that has come since, and the present one is new.
      {N(4), 3, {.least_unexplained = N(2)}, one, "4 1 5"},
      // It has outlasted another object's charge and arrival.
      {N(4), 3, {.least_unexplained = N(3)}, one, "4 1 1"},
  };
  for (const auto& each : cases) {
    EXPECT_EQ(Show(PlanFigure(each.stored, N(each.sum), each.news, each.earlier, kStart)),
              each.wanted);
  }
}

TEST(QuotaFigure, FallsAfterAListByNoMoreThanHasLasted) {
  const struct {
    int figure, lasting, fruitless;
    std::optional<Amount> listed;
    std::string_view wanted;
  } cases[] = {{4, 2, 0, N(2), "2"},      {4, 2, 0, N(0), "2"},      {5, 2, 0, N(2), "3 1 5"},
               {4, 2, 0, N(3), "3 1 5"},  {4, 1, 0, N(3), "4 2 10"}, {4, 2, 0, N(9), "4 2 10"},
               {4, 2, 5, N(4), "4 2 30"}, {4, 2, 0, {}, "4 2 10"}};
  for (const auto& each : cases) {
    const Excess excess{.lasting = N(each.lasting), .sum = N(2), .fruitless_lists = each.fruitless};
    EXPECT_EQ(Show(PlanAfterList({N(each.figure), excess}, each.listed, kStart)), each.wanted);
  }
}

TEST(QuotaStatus, IsComparedByValueAndKeepsWhatHasNoFigure) {
  Quota quota;
  quota.hard = {{"memory", "1Gi"}, {"count/things", "5"}, {"limits.memory", "1E"}};
  quota.status = {
      .hard = quota.hard.With("memory", "1073741824"),
      .used = {
          {"memory", "1048576"}, {"count/things", "3"}, {"limits.memory", "9223372036854775807"}}};
  const Amount past_the_cap(Amount::Parse("20E")->milli(), Amount::Notation::kBinary);
  EXPECT_EQ(PlanStatus(quota, {{"memory", *Amount::Parse("1Mi")}, {"limits.memory", past_the_cap}}),
            quota.status);
  quota.hard = quota.hard.Without("limits.memory");
  EXPECT_EQ(PlanStatus(quota, {{"memory", *Amount::Parse("2Mi")}}),
            (api::QuotaStatus{quota.hard, {{"memory", "2Mi"}, {"count/things", "3"}}}));
}

TEST(QuotaLedger, APodIsReleasedOnceAndAFailedPassLosesNothing) {
  Quota quota;
  quota.hard = {{"pods", "5"}};
  api::Pod running;
  api::Pod leaving;
  leaving.meta.deletion_time = kNow + 10s;
  leaving.deletion_grace_seconds = 10;
  Ledger ledger("uid");
  ledger.Close(ledger.Open(quota, kNow).accounts);

  EXPECT_EQ(ledger.Note(quota, kPods, nullptr, &running, kNow), kArrivalTime);
  EXPECT_EQ(ledger.Note(quota, kPods, &running, &leaving, kNow), 20s + 1ms);
  EXPECT_EQ(ledger.Note(quota, kServices, &running, nullptr, kNow), std::nullopt);
  ledger.Note(quota, kPods, &running, nullptr, kNow);
  const Ledger::Opened failed = ledger.Open(quota, kNow + 21s);
  EXPECT_EQ(failed.since, kNow);
  ledger.Close(failed.accounts);
  // That pass has seen it lapse.
  EXPECT_EQ(ledger.Note(quota, kPods, &leaving, nullptr, kNow + 22s), std::nullopt);
  EXPECT_EQ(ledger.Open(quota, kNow + 23s).accounts.at(0).news.released, N(1));
}

TEST(QuotaLedger, ALapseThatBothAPassAndAnEventShowIsReleasedOnce) {
  Quota quota;
  quota.hard = {{"pods", "5"}};
  const api::Pod running;
  api::Pod forced;
  forced.meta.deletion_time = kNow - 1s;
  forced.deletion_grace_seconds = 0;
  Ledger ledger("uid");

  const Account account = ledger.Open(quota, kNow).accounts.at(0);
  EXPECT_TRUE(ledger.IsFirstToSeeLapse(account, forced));
  ledger.Note(quota, kPods, &running, &forced, kNow);
  EXPECT_EQ(ledger.Open(quota, kNow).accounts.at(0).news.released, N(0));

  ledger.Note(quota, kPods, &running, &forced, kNow);
  EXPECT_FALSE(ledger.IsFirstToSeeLapse(account, forced));
  EXPECT_EQ(ledger.Open(quota, kNow).accounts.at(0).news.released, N(1));
}

class QuotaTest : public fakes::PassesTest {
 protected:
  QuotaTest() : PassesTest(Define()) { Answer("GET", "/", fakes::ListReply({})); }
};

TEST_F(QuotaTest, WhatAListHasShownOutlastsAConflict) {
  const auto quota = [](int used) {
    return StrCat(R"({"metadata":{"namespace":"shop","name":"q","uid":"q","resourceVersion":")",
                  2 - used, R"("},"spec":{"hard":{"pods":"5"}},)",
                  R"("status":{"hard":{"pods":"5"},"used":{"pods":")", used, R"("}}})");
  };
  Answer("GET", "/api/v1/resourcequotas", fakes::ListReply({quota(1)}));
  Answer("PUT", "/", {.body = quota(0)});
  server_.Once("PUT", fakes::ErrorReply(409));
  Lead();
  ASSERT_TRUE(fakes::Eventually([&] {
    world_.clock.Step(100ms);
    return server_.Writes().size() >= 2;
  }));
  EXPECT_TRUE(server_.Writes().at(1).body.contains(R"("used":{"pods":"0"})"));
  const auto is_list = [](const auto& request) { return request.line.contains("/shop/pods"); };
  EXPECT_EQ(std::ranges::count_if(server_.Seen(), is_list), 1);
}

}  // namespace
}  // namespace skiff::controller::resourcequota
