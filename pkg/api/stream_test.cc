#include "pkg/api/stream.h"

#include <gtest/gtest.h>

#include "pkg/api/wire_test.h"
#include "pkg/base/strings.h"

namespace skiff::api {
namespace {

using wire::Bytes;

std::string Named(const std::string& name) { return Bytes(1, Bytes(1, name) + Bytes(6, "5")); }

Status Note(Encoded encoded, std::string& seen) {
  const Result<Ptr<Object>> object = Decode<Object>(encoded);
  if (object) seen += StrCat((*object)->meta.name, ' ');
  return object.status();
}

Status FeedInPieces(auto& splitter, std::string_view bytes, size_t piece) {
  for (size_t at = 0; at < bytes.size(); at += piece) {
    if (Status status = splitter.Feed(bytes.substr(at, piece)); !status.ok()) return status;
  }
  return {};
}

// The items' names, the version and the continue token.
Result<std::string> ReadList(Format format, std::string_view bytes, size_t piece = 1 << 20) {
  std::string seen;
  const auto splitter = ListSplitter::For(format, [&](Encoded item) { return Note(item, seen); });
  if (Status status = FeedInPieces(*splitter, bytes, piece); !status.ok()) return status;
  const Result<ListMeta> meta = splitter->Finish();
  if (!meta) return meta.error();
  return StrCat(seen, meta->resource_version, ' ', meta->next_page);
}

Result<std::string> ReadWatch(Format format, std::string_view bytes, size_t piece = 1 << 20) {
  std::string seen;
  const auto splitter = WatchSplitter::For(format, [&](Encoded frame) {
    const Result<RawEvent> event = DecodeEvent(frame);
    if (event) seen += StrCat(static_cast<int>(event->type), ':');
    return event ? Note(event->object, seen) : event.error();
  });
  if (Status status = FeedInPieces(*splitter, bytes, piece); !status.ok()) return status;
  return seen;
}

constexpr std::string_view kJsonList =
    R"({"other": [{"items": [1]}], "no\"items": [2], "items" : [ {"metadata": {"name": "a]\"},"}, "items": []} ,
        {"metadata": {"name": "b\\"}} ], "kind": "WidgetList", "metadata": {"resourceVersion": "9", "continue": "c"}})";

std::string ProtobufList() {
  return wire::Body("PodList", Bytes(1, Bytes(2, "9") + Bytes(3, "c")) + Bytes(2, Named("a]\"},")) +
                                   Bytes(2, Named("b\\")));
}

TEST(ListSplitter, WhereTheBytesAreSplitMakesNoDifference) {
  for (size_t piece = 1; piece <= kJsonList.size(); ++piece) {
    EXPECT_EQ(ReadList(Format::kJson, kJsonList, piece), "a]\"}, b\\ 9 c") << piece;
    EXPECT_EQ(ReadList(Format::kProtobuf, ProtobufList(), piece), "a]\"}, b\\ 9 c") << piece;
  }
}

TEST(ListSplitter, AListThatIsCutShortIsAnError) {
  for (size_t length = 0; length < kJsonList.size(); ++length) {
    EXPECT_FALSE(ReadList(Format::kJson, kJsonList.substr(0, length))) << length;
  }
  const std::string list = ProtobufList();
  constexpr size_t kEmptyFieldsAtTheEnd = 4;
  for (size_t length = 0; length < list.size() - kEmptyFieldsAtTheEnd; ++length) {
    EXPECT_FALSE(ReadList(Format::kProtobuf, list.substr(0, length))) << length;
  }
}

TEST(ListSplitter, OnlyAListReadsAsAnEmptyList) {
  EXPECT_EQ(ReadList(Format::kJson,
                     R"({"kind":"PodList","metadata":{"resourceVersion":"1"},"items":[ ]})"),
            "1 ");
  EXPECT_EQ(ReadList(Format::kJson,
                     R"({"kind":"PodList","metadata":{"resourceVersion":"1"},"items":null})"),
            "1 ");
  EXPECT_EQ(ReadList(Format::kProtobuf, wire::Body("PodList", Bytes(1, Bytes(2, "1")))), "1 ");
  EXPECT_EQ(ReadList(Format::kJson, R"({"kind":"WidgetList","apiVersion":"x/v1","metadata":{}})"),
            " ");
  for (const char* json :
       {R"({"kind":"PodList","metadata":{})", R"({"kind":"Status","metadata":{}})",
        R"({"kind":"PodList","metadata":{},"Items":[{}]})", "{}", "<html>",
        R"({"kind":"Status","metadata":{},"items":[]})", R"({"kind":"PodList"})",
        R"({"kind":"PodList","items":{}})", R"({"kind":"PodList","items":[{}]})",
        R"({"kind":"PodList","items":[{"metadata":{"name":"a"}},]})"}) {
    EXPECT_FALSE(ReadList(Format::kJson, json)) << json;
  }
  EXPECT_FALSE(ReadList(Format::kProtobuf, wire::Body("Status", Bytes(1, ""))));
  EXPECT_FALSE(
      ReadList(Format::kProtobuf, wire::Body("PodList", Bytes(2, Named("a")) + Bytes(2, "\xff"))));
}

TEST(WatchSplitter, WhereTheBytesAreSplitMakesNoDifferenceAndAPartialFrameIsDropped) {
  const std::string json = R"({"type":"ADDED","object":{"type":"x","metadata":{"name":"a"}}})"
                           "\n"
                           R"({"object": {"metadata":{"name":"b"}}, "type": "DELETED"})"
                           "\r\n"
                           R"({"type":"ADDED","object":{"metad)";
  const std::string protobuf = wire::Frame("ADDED", wire::Body("Pod", Named("a"))) +
                               wire::Frame("DELETED", wire::Body("Pod", Named("b"))) +
                               wire::Frame("ADDED", wire::Body("Pod", Named("c"))).substr(0, 20);
  for (size_t piece = 1; piece <= json.size(); ++piece) {
    EXPECT_EQ(ReadWatch(Format::kJson, json, piece), "0:a 2:b ") << piece;
    EXPECT_EQ(ReadWatch(Format::kProtobuf, protobuf, piece), "0:a 2:b ") << piece;
  }
}

TEST(WatchSplitter, AnErrorEventGivesItsStatus) {
  EXPECT_EQ(
      ReadWatch(Format::kJson, "{\"type\":\"ERROR\",\"object\":{\"code\":410}}\n").status().code(),
      410);
  EXPECT_EQ(
      ReadWatch(Format::kProtobuf, wire::Frame("ERROR", wire::Body("Status", wire::Int(6, 410))))
          .status()
          .code(),
      410);
  EXPECT_EQ(ReadWatch(Format::kJson, "{\"type\":\"GONE\",\"object\":{}}\n").status().fault(),
            Fault::kMalformed);
}

TEST(WatchSplitter, ALineIsOneWholeEvent) {
  const std::string event = R"({"type":"DELETED","object":{"metadata":{"name":"a"}}})";
  for (const std::string& line :
       {event + event, 'x' + event, event.substr(0, event.size() - 1) + ',',
        std::string(R"({"type":-DELETED-,"object":{"metadata":{"name":"a"}}})")}) {
    EXPECT_EQ(ReadWatch(Format::kJson, line + '\n').status().fault(), Fault::kMalformed) << line;
  }
}

TEST(Splitters, RefuseAnObjectOverTheLimitFromItsLengthAlone) {
  EXPECT_EQ(ReadWatch(Format::kProtobuf, "\x7f\xff\xff\xff").status().message(),
            TooLarge().message());
  const std::string huge = std::string(protobuf::kMagic) + "\x12" + wire::Varint(1UL << 40U) +
                           "\x12" + wire::Varint(1UL << 39U);
  EXPECT_EQ(ReadList(Format::kProtobuf, huge).status().message(), TooLarge().message());
}

TEST(ErrorReply, APlainText404ProvesNothing) {
  const Status plain = DecodeErrorReply(404, "text/plain", "404 page not found\n");
  EXPECT_TRUE(plain.IsNotFound() && !plain.ProvesAbsent("a"));
  EXPECT_EQ(plain.message(), "404 page not found");
  const Status status = DecodeErrorReply(
      404, "application/vnd.kubernetes.protobuf",
      wire::Body("Status", Bytes(3, "gone") + Bytes(5, Bytes(1, "a") + Bytes(4, Bytes(1, "Why"))) +
                               wire::Int(6, 404)));
  EXPECT_TRUE(status.ProvesAbsent("a") && status.HasCause("Why"));
}

}  // namespace
}  // namespace skiff::api
