#include <gtest/gtest.h>

#include <random>

#include "pkg/controller/workloads/cronjob/controller.h"
#include "pkg/controller/workloads/cronjob/plan.h"
#include "test/fakes/passes.h"

namespace skiff::controller::cronjob {
namespace {

namespace chrono = std::chrono;
using fakes::Lines;

Second At(std::string_view text) { return chrono::floor<chrono::seconds>(ParseTime(text).value()); }

Schedule Parsed(std::string_view text, std::string_view zone = "UTC") {
  return Schedule::Parse(text, Zone::Named(zone).value()).value();
}

TEST(Schedule, NextStart) {
  struct Case {
    const char* schedule;
    const char* zone;
    const char* after;
    const char* next;
  };
  for (const auto& [schedule, zone, after, next] : std::initializer_list<Case>{
           {"*/15 * * * *", "UTC", "2030-01-01T10:14:59Z", "2030-01-01T10:15:00Z"},
           {"*/15 * * * *", "UTC", "2030-01-01T10:15:00Z", "2030-01-01T10:30:00Z"},
           {"*/45 * * * *", "UTC", "2030-01-01T10:45:00Z", "2030-01-01T11:00:00Z"},
           {"10/20 3 ? * *", "UTC", "2030-01-01T03:50:00Z", "2030-01-02T03:10:00Z"},
           {"*-5 4 * * *", "UTC", "2030-01-01T04:30:00Z", "2030-01-01T04:31:00Z"},
           {"5/9223372036854775807 * * * *", "UTC", "2030-01-01T00:05:00Z", "2030-01-01T01:05:00Z"},
           {"30 6-16/4 * * 1-5", "UTC", "2030-01-04T14:30:00Z", "2030-01-07T06:30:00Z"},
           {"0 0 13 * fri", "UTC", "2030-01-11T00:00:00Z", "2030-01-13T00:00:00Z"},
           {"0 0 */10 * 1", "UTC", "2030-01-07T00:00:00Z", "2030-01-11T00:00:00Z"},
           {"0 0 */1 * 1", "UTC", "2030-01-07T00:00:00Z", "2030-01-14T00:00:00Z"},
           {"0 0 1-31 * 1", "UTC", "2030-01-07T00:00:00Z", "2030-01-08T00:00:00Z"},
           {"0 0 9 * 3,*", "UTC", "2030-01-01T00:00:00Z", "2030-01-09T00:00:00Z"},
           {"0 0 31 * *", "UTC", "2030-01-31T00:00:00Z", "2030-03-31T00:00:00Z"},
           {"0 0 29 2 *", "UTC", "2030-01-01T00:00:00Z", "2032-02-29T00:00:00Z"},
           {"0 0 1 FEB-nov/3 *", "UTC", "2030-02-01T00:00:00Z", "2030-05-01T00:00:00Z"},
           {", * * * *", "UTC", "2030-01-01T00:00:00Z", "none"},
           {"@weekly", "UTC", "2030-01-01T00:00:00Z", "2030-01-06T00:00:00Z"},
           {"@every 1h30m10.9s", "UTC", "2030-01-01T00:00:07Z", "2030-01-01T01:30:17Z"},
           {"@every -5m", "UTC", "2030-01-01T00:00:07Z", "2030-01-01T00:00:08Z"},
           {"@hourly", "Asia/Kathmandu", "2030-01-01T05:45:00+05:45", "2030-01-01T06:00:00+05:45"},
           {"@daily", "Etc/GMT+5", "2029-12-31T19:00:00-05:00", "2030-01-01T00:00:00-05:00"},
           {"@every 24h", "Europe/Berlin", "2030-03-30T12:00:00+01:00",
            "2030-03-31T13:00:00+02:00"},
           {"30 2 * * *", "Europe/Berlin", "2030-03-30T02:30:00+01:00",
            "2030-04-01T02:30:00+02:00"},
           {"0 3 * * *", "Europe/Berlin", "2030-03-30T03:00:00+01:00", "2030-03-31T03:00:00+02:00"},
           {"30 2 * * *", "Europe/Berlin", "2030-10-26T02:30:00+02:00",
            "2030-10-27T02:30:00+02:00"},
           {"30 2 * * *", "Europe/Berlin", "2030-10-27T02:30:00+02:00",
            "2030-10-27T02:30:00+01:00"},
           {"0 * * * *", "America/New_York", "2030-11-03T01:00:00-04:00",
            "2030-11-03T01:00:00-05:00"},
           {"0 12 1 7 *", "America/New_York", "2049-12-31T19:00:00-05:00",
            "2050-07-01T12:00:00-04:00"},
           {"0 0 * * *", "America/Santiago", "2030-09-07T00:00:00-04:00",
            "2030-09-09T00:00:00-03:00"},
           {"0 0 * * *", "America/Havana", "2030-11-03T00:00:00-04:00",
            "2030-11-03T00:00:00-05:00"},
           {"45 2 * * *", "Australia/Lord_Howe", "2030-10-05T02:45:00+10:30",
            "2030-10-06T02:45:00+11:00"},
           {"0 9 * * *", "Australia/Lord_Howe", "2030-10-05T09:00:00+10:30",
            "2030-10-06T09:00:00+11:00"},
           {"0 12 * * 5", "Africa/Cairo", "2030-04-20T06:00:00+02:00", "2030-04-26T12:00:00+03:00"},
           {"0 12 * * 6", "America/Santiago", "2030-09-07T12:00:00-04:00",
            "2030-09-14T12:00:00-03:00"},
           {"0 0 29 2 *", "UTC", "2096-03-01T00:00:00Z", "none"},
           {"\u00a0+7\u3000004 * * *\n", "UTC", "2030-01-01T00:00:00Z", "2030-01-01T04:07:00Z"},
           {"CRON_TZ=Asia/Tokyo  @daily", "UTC", "2030-01-01T00:00:00Z", "2030-01-01T15:00:00Z"},
           {"@daily", "posix/US/Pacific", "2030-01-01T00:00:00Z", "2030-01-01T00:00:00-08:00"}}) {
    const std::optional<Second> found = Parsed(schedule, zone).Next(At(after));
    EXPECT_EQ(found ? Zone::Named(zone)->Format(*found) : "none", next) << schedule << ' ' << zone;
  }
}

TEST(Schedule, RefusesWhatTheServerDoes) {
  for (const char* text : {"",
                           "* * * *",
                           "* * * * * *",
                           "60 * * * *",
                           "* * 0 * *",
                           "* * * * 7",
                           "5-4 * * * *",
                           "1-2-3 * * * *",
                           "*/0 * * * *",
                           "*/1/1 * * * *",
                           "*/9223372036854775808 * * * *",
                           "* * * */jan *",
                           "* * L * *",
                           "++1 * * * *",
                           "-1 * * * *",
                           "@Daily",
                           "@daily ",
                           "@every",
                           "@every  1h",
                           "@every 1d",
                           "TZ=UTC",
                           "TZ=Mars/Olympus * * * * *"}) {
    EXPECT_FALSE(Schedule::Parse(text, {}).has_value()) << text;
  }
}

// Each field is drawn as text and as a set side by side, so that the search shares no code with the
// schedule. It begins near a change of the clocks, where the zone has one.
TEST(Schedule, NextStartAgreesWithASearchByTheMinute) {
  constexpr auto kReach = chrono::days(9);
  std::mt19937 random(1);
  const auto draw = [&](unsigned min, unsigned max) {
    return min + static_cast<unsigned>(random() % (max - min + 1));
  };
  const std::vector<std::string_view> zones{
      "Europe/Berlin",  "America/Santiago", "America/Havana", "Australia/Lord_Howe",
      "Asia/Kathmandu", "Africa/Cairo",     "Pacific/Apia",   "Antarctica/Troll"};
  int found = 0;
  for (size_t round = 0; round < 400; ++round) {
    std::string text;
    std::vector<std::bitset<64>> sets;
    std::vector<bool> open;
    for (const auto& [min, max] : {std::pair(0U, 59U), {0, 23}, {1, 31}, {1, 12}, {0, 6}}) {
      const bool star = draw(0, max == 12 ? 9 : 1) > 0;
      const unsigned from = star ? min : draw(min, max == 23 ? 3 : max);
      const unsigned to = star ? max : draw(from, max);
      const unsigned step = draw(0, 1) == 0 ? 1 : draw(1, max);
      text += StrCat(star ? "*" : StrCat(from, '-', to), '/', step, ' ');
      sets.emplace_back();
      for (unsigned value = from; value <= to; value += step) sets.back().set(value);
      open.push_back(star && step == 1);
    }
    const Schedule schedule = Parsed(text, zones[round % zones.size()]);
    const chrono::time_zone* zone = chrono::locate_zone(zones[round % zones.size()]);
    const Second some = At("2010-01-01T00:00:00Z") + chrono::days(draw(0, 11'000));
    const Second after = std::min(zone->get_info(some).end, some + chrono::days(366)) + 1h -
                         chrono::seconds(draw(0, draw(0, 1) == 0 ? 10'000 : 200'000));

    std::optional<Second> expected;
    chrono::sys_info info = zone->get_info(after);
    for (Second time = chrono::floor<chrono::minutes>(after) + 1min;
         !expected && time <= after + kReach; time += 1min) {
      if (time >= info.end) info = zone->get_info(time);
      const auto day = chrono::floor<chrono::days>(time + info.offset);
      const auto minute = static_cast<size_t>((time + info.offset - day) / 1min);
      if (!sets[0][minute % 60] || !sets[1][minute / 60]) continue;
      const chrono::year_month_day date(day);
      const bool by_number = sets[2][static_cast<unsigned>(date.day())];
      const bool by_weekday = sets[4][chrono::weekday(day).c_encoding()];
      const bool on_day = open[2] || open[4] ? by_number && by_weekday : by_number || by_weekday;
      if (on_day && sets[3][static_cast<unsigned>(date.month())]) expected = time;
    }
    std::optional<Second> next = schedule.Next(after);
    if (next > after + kReach) next.reset();
    EXPECT_TRUE(next == expected) << text << zone->name() << ' ' << FormatTime(after);
    if (expected) ++found;
  }
  EXPECT_GT(found, 200);
}

TEST(FindStarts, AtMostTheLatestIsDue) {
  struct Case {
    const char* schedule;
    const char* last;
    std::optional<std::int64_t> deadline;
    const char* due;
  };
  for (const auto& [schedule, last, deadline, due] : std::initializer_list<Case>{
           {"0 * * * *", "2030-01-01T12:00:00Z", {}, "none"},
           {"0 * * * *", "2030-01-01T11:00:00Z", {}, "2030-01-01T12:00:00Z"},
           {"0 * * * *", "2030-01-01T11:00:00Z", 1200, "none"},
           {"0 * * * *", "2030-01-01T11:00:00Z", 1201, "2030-01-01T12:00:00Z"},
           {"0 * * * *", "2030-01-01T11:00:00Z", INT64_MAX, "2030-01-01T12:00:00Z"},
           {"0 * * * *", "2040-01-01T00:00:00Z", {}, "none"},
           {"* * * * *", "2020-01-01T00:00:00Z", {}, "2030-01-01T12:20:00Z many"},
           {"* * * 1-6 *", "2020-06-30T23:58:00Z", {}, "2030-01-01T12:20:00Z"},
           {"0,1 9 * * *", "2029-12-31T09:01:00Z", {}, "none"},
           {"@every 1s", "0001-01-01T00:00:00Z", {}, "2030-01-01T12:20:00Z many"},
           {"@every 1h", "2020-01-01T00:05:00Z", 1800, "2030-01-01T12:05:00Z"},
           {"@every 1h", "2020-01-01T00:05:00Z", 600, "none"},
           {"@every 1h", "2040-01-01T00:00:00Z", 600, "none"}}) {
    api::CronJob cron_job;
    cron_job.status.last_schedule_time = At(last);
    cron_job.deadline_seconds = deadline;
    const Second now = At("2030-01-01T12:20:00Z");
    const Starts starts = FindStarts(cron_job, Parsed(schedule), now + 5ms);
    EXPECT_EQ(
        StrCat(starts.due ? FormatTime(*starts.due) : "none", starts.missed_many ? " many" : ""),
        due)
        << schedule << ' ' << last;
    EXPECT_TRUE(starts.ahead > now) << schedule;
  }
}

TEST(PlanPass, WarnsOfWhatAnOlderServerMayHaveStored) {
  struct Case {
    const char* schedule;
    std::optional<Symbol> zone;
    const char* outcome;
  };
  for (const auto& [schedule, zone, outcome] : std::initializer_list<Case>{
           {"@hourly", "Mars/Olympus", "UnknownTimeZone "},
           {"@hourly", "../../etc/passwd", "UnknownTimeZone "},
           {"often", {}, "UnparseableSchedule "},
           {"TZ=Asia/Kolkata @hourly", "UTC", "UnsupportedSchedule 2030-01-01T00:30:00Z"}}) {
    api::CronJob cron_job;
    cron_job.creation_time = fakes::FakeClock::kStart;
    cron_job.schedule = schedule;
    cron_job.time_zone = zone;
    const Plan plan = PlanPass(cron_job, {}, {}, cron_job.creation_time + 45min);
    ASSERT_EQ(plan.remarks.size(), 1U) << schedule;
    EXPECT_EQ(StrCat(plan.remarks[0].reason, ' ', plan.start ? FormatTime(*plan.start) : ""),
              outcome);
  }
}

class CronJobTest : public fakes::PassesTest {
 protected:
  CronJobTest() : PassesTest(Define()) {}

  void Cache(std::string_view rest, const std::vector<std::string>& jobs = {}) {
    cron_job_ =
        StrCat(R"({"metadata":{"namespace":"shop","name":"tick","uid":"tick",)",
               R"("resourceVersion":"1","creationTimestamp":"2029-12-31T23:00:00Z"},)", rest, '}');
    Answer("GET", "/apis/batch/v1/cronjobs", fakes::ListReply({cron_job_}));
    Answer("GET", "/apis/batch/v1/jobs", fakes::ListReply(jobs));
    Answer("GET", path_ + "cronjobs", {.body = cron_job_});
  }

  // Lets writes of the status succeed, and returns the next.
  std::string NextStatus() {
    const size_t refused = server_.Seen("PUT").size();
    Answer("PUT", path_, {.body = cron_job_});
    const bool written = fakes::Eventually([&] {
      world_.clock.Step(1ms);
      return server_.Seen("PUT").size() > refused;
    });
    return written ? server_.Seen("PUT")[refused].body : "";
  }

  const std::string path_ = "/apis/batch/v1/namespaces/shop/";
  std::string cron_job_;
};

TEST_F(CronJobTest, StartWhoseJobWentBeforeItsStatusWasStoredIsNotRepeated) {
  Cache(R"("spec":{"schedule":"@every 1h"})");
  Answer("GET", path_ + "jobs", fakes::ErrorReply(404, "tick-31557600"));
  Answer("POST", path_, {.code = 201, .body = R"({"metadata":{"name":"tick-31557600"}})"});
  EXPECT_EQ(Lead(), (Lines{"GET tick", "POST jobs", "PUT status"}));
  EXPECT_TRUE(NextStatus().contains(R"("lastScheduleTime":"2030-01-01T00:00:00)"));
  EXPECT_EQ(server_.Seen("POST").size(), 1U);
}

TEST_F(CronJobTest, NorIsOneWhoseJobAnEarlierLeaderMade) {
  const std::string job =
      R"({"metadata":{"namespace":"shop","name":"tick-31557600","uid":"job","annotations":{)"
      R"("batch.kubernetes.io/cronjob-scheduled-timestamp":"2030-01-01T00:00:00Z"},)"
      R"("ownerReferences":[{"kind":"CronJob","name":"tick","uid":"tick","controller":true}]}})";
  Cache(R"("spec":{"schedule":"@every 1h"})", {job});
  Answer("GET", path_ + "jobs", fakes::ErrorReply(404, "tick-31557600"));
  EXPECT_EQ(Lead(), Lines{"PUT status"});
  server_.SendEvent("/apis/batch/v1/jobs", "DELETED", job);
  EXPECT_TRUE(NextStatus().contains(R"("lastScheduleTime":"2030-01-01T00:00:00)"));
  EXPECT_EQ(server_.Seen("POST").size(), 0U);
}

TEST_F(CronJobTest, FailedReadWaitsForItsRetryWhereNoStartLiesAhead) {
  Cache(R"("spec":{"schedule":"@daily","suspend":true},"status":{"active":[{"name":"old"}]})");
  EXPECT_EQ(Lead(), Lines{"GET old"});
  const metrics::Family adds{"workqueue_adds_total", "Keys added, without duplicates."};
  EXPECT_EQ(world_.metrics.GetCounter(adds, {{"name", "cronjob"}}).Value(), 1);
}

}  // namespace
}  // namespace skiff::controller::cronjob
