#include "pkg/client/event_sender.h"

#include <gtest/gtest.h>

#include <latch>

#include "pkg/base/json_reader.h"
#include "pkg/base/strings.h"
#include "test/fakes/fake_world.h"

namespace skiff::client {
namespace {

using Lines = std::vector<std::string>;

class EventSenderTest : public testing::Test {
 protected:
  EventSenderTest() { server.On("P", {.body = "{}"}); }

  void Record(std::string message, const Symbol& name = "web", const Symbol& ns = "shop") {
    sender->Record({.object = {.api_version = "v1", .kind = "Pod", .ns = ns, .name = name},
                    .type = kWarning,
                    .reason = "Odd",
                    .message = std::move(message)});
  }

  // Each request as "VERB COUNT MESSAGE", once all that was recorded has been handled.
  Lines Sent() {
    Record("", "last", "end");
    EXPECT_TRUE(fakes::Eventually([&] {
      world.clock.Step(10s);
      return !server.Seen("POST /api/v1/namespaces/end/").empty();
    }));
    Lines lines;
    for (const fakes::SeenRequest& request : server.Writes()) {
      const JsonDocument body = JsonDocument::Parse(request.body).value();
      lines.push_back(StrCat(Split(request.line, ' ')[0], ' ', body["count"].Int().value_or(0), ' ',
                             body["message"].String()));
    }
    lines.pop_back();
    return lines;
  }

  fakes::FakeWorld world;
  fakes::FakeTransport& server = *world.server;
  std::unique_ptr<EventRecorder> sender = MakeEventSender(world.client, "robot", world.clock);
};

TEST_F(EventSenderTest, CreatesAnEventWithAValidName) {
  Record("a \"b\"");
  Record("c", "system:Odd", "");
  EXPECT_EQ(Sent(), (Lines{"POST 1 a \"b\"", "POST 1 c"}));
  const JsonDocument first = JsonDocument::Parse(server.Writes()[0].body).value();
  EXPECT_EQ(first["metadata"]["name"].String(), "web.1a46e83335d50000");
  EXPECT_EQ(first["involvedObject"]["kind"].String(), "Pod");
  EXPECT_EQ(first["source"]["component"].String(), "robot");
  EXPECT_EQ(first["reportingComponent"].String(), "robot");
  EXPECT_EQ(first["firstTimestamp"].String(), "2030-01-01T00:00:00Z");
  const std::string second = server.Seen("POST /api/v1/namespaces/default/events").at(0).body;
  EXPECT_EQ(JsonDocument::Parse(second).value()["metadata"]["name"].String().size(), 36);
}

TEST_F(EventSenderTest, CountsARepeatAndCreatesItAgainIfItExpired) {
  server.Once("PATCH ", fakes::ErrorReply(404));
  for (int i = 0; i < 3; ++i) Record("a");
  EXPECT_EQ(Sent(), (Lines{"POST 1 a", "PATCH 2 a", "POST 2 a", "PATCH 3 a"}));
}

TEST_F(EventSenderTest, CombinesFromTheTenthMessageUntilAGap) {
  for (int i = 1; i <= 11; ++i) Record(StrCat(i));
  world.clock.Step(601s);
  Record("12");
  const Lines sent = Sent();
  ASSERT_EQ(sent.size(), 12);
  EXPECT_EQ(Lines(sent.begin() + 8, sent.end()),
            (Lines{"POST 1 9", "POST 1 (combined from similar events): 10",
                   "PATCH 2 (combined from similar events): 11", "POST 1 12"}));
}

TEST_F(EventSenderTest, LimitsEachObject) {
  for (int i = 0; i < 30; ++i) Record("a");
  Record("b", "other");
  world.clock.Step(301s);
  Record("a");
  Record("a");
  const Lines sent = Sent();
  ASSERT_EQ(sent.size(), 27);
  EXPECT_EQ(Lines(sent.begin() + 24, sent.end()), (Lines{"PATCH 25 a", "POST 1 b", "PATCH 31 a"}));
}

TEST_F(EventSenderTest, RepeatsOnlyWhatGotNoAnswer) {
  server.On("POST /api/v1/namespaces/cut/", {.code = 0, .ending = {Fault::kBroken, "cut"}});
  server.On("POST /api/v1/namespaces/refused/", fakes::ErrorReply(500));
  server.On("POST /api/v1/namespaces/gated/", {.code = 0, .ending = Cancelled()});
  for (const char* ns : {"cut", "refused", "gated"}) Record(ns, "web", ns);
  Lines expected(12, "POST 1 cut");
  expected.insert(expected.end(), {"POST 1 refused", "POST 1 gated"});
  EXPECT_EQ(Sent(), expected);
}

TEST_F(EventSenderTest, DropsWhatOverflowsItsQueue) {
  std::latch answer(1);
  server.On("POST /api/v1/namespaces/slow/", [&](const fakes::SeenRequest&) {
    answer.wait();
    return fakes::FakeReply{.body = "{}"};
  });
  Record("", "web", "slow");
  EXPECT_TRUE(fakes::Eventually([&] { return !server.Writes().empty(); }));
  for (int i = 0; i < 999; ++i) Record("fills");
  Record("fits", "other");
  Record("overflows", "other");
  answer.count_down();
  EXPECT_TRUE(fakes::Eventually([&] { return server.Writes().back().body.contains("fits"); }));
  EXPECT_EQ(Sent().back(), "POST 1 fits");
}

}  // namespace
}  // namespace skiff::client
