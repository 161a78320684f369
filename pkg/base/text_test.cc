#include <gtest/gtest.h>

#include <fstream>

#include "pkg/base/file.h"
#include "pkg/base/json_reader.h"
#include "pkg/base/json_writer.h"
#include "pkg/base/strings.h"
#include "pkg/base/time.h"

namespace skiff {
namespace {

TEST(Strings, SplitsAndJoins) {
  EXPECT_EQ(Join(Split("a,,b,", ','), "|"), "a||b|");
  EXPECT_TRUE(Split("", ',').empty());
  EXPECT_EQ(StrCat("x", 'y', 12, std::string("z"), 0.5), "xy12z0.5");
  EXPECT_EQ(Trim(" \ta b\r\n"), "a b");
  EXPECT_EQ(Trim(" \n"), "");
}

TEST(Strings, ForeignTextStaysText) {
  EXPECT_EQ(UrlEscape("a/b?c=d&e f%é"), "a%2Fb%3Fc%3Dd%26e%20f%25%C3%A9");
  EXPECT_EQ(EscapeControls("a\n\x1b[2J\xc2\x9b é"), "a\\x0A\\x1B[2J\\x9B é");
}

TEST(Strings, FindsTheNearestMatch) {
  const std::vector<std::string> words{"pods", "nodes", "configmaps"};
  EXPECT_EQ(NearestMatch("ConfigMpas", words), "configmaps");
  EXPECT_EQ(NearestMatch("pod", words), "pods");
  EXPECT_EQ(NearestMatch("secrets", words), "");
  const std::string endless(1 << 20, 'a');
  EXPECT_EQ(NearestMatch(endless + 'b', {endless}), "");
}

TEST(Durations, ReadAndWriteLikeKubernetes) {
  for (const auto& [text, duration] :
       std::vector<std::pair<std::string, Duration>>{{"0s", 0s},
                                                     {"15s", 15s},
                                                     {"1h30m0s", 90min},
                                                     {"1m0s", 60s},
                                                     {"1.5s", 1500ms},
                                                     {"500ms", 500ms},
                                                     {"1.5µs", 1500ns},
                                                     {"-2s", -2s}}) {
    EXPECT_EQ(ParseDuration(text), duration) << text;
    EXPECT_EQ(FormatDuration(duration), text);
  }
  EXPECT_EQ(ParseDuration("0"), 0s);
  EXPECT_EQ(ParseDuration(".5h"), 30min);
  for (const char* bad : {"", "5", "s", "1d", "1.2.3s", "1s5", "1 s", "--1s", "99999999999h"}) {
    EXPECT_FALSE(ParseDuration(bad)) << bad;
  }
}

TEST(Times, ReadAndWriteRfc3339) {
  const Time time = Time(1'709'210'096s) + 7us;
  EXPECT_EQ(FormatTime(time), "2024-02-29T12:34:56Z");
  EXPECT_EQ(FormatMicroTime(time), "2024-02-29T12:34:56.000007Z");
  EXPECT_EQ(ParseTime("2024-02-29T12:34:56.000007999Z"), time);
  EXPECT_EQ(ParseTime("2024-02-29T14:04:56.5+01:30"), time - 7us + 500ms);
  for (const char* bad : {"", "2023-02-29T12:34:56Z", "2024-02-29T24:00:00Z", "2024-02-29T12:34:56",
                          "2024-02-29 12:34:56Z", "2024-02-29T12:34:56.Z",
                          "2024-02-29T12:34:56+01:60", "2024-02-29T12:34:56-24:00"}) {
    EXPECT_FALSE(ParseTime(bad)) << bad;
  }
}

TEST(Json, WhatIsWrittenReadsBack) {
  const std::string hostile("\"},\\\n\0", 6);
  const Json json = Json::Object(
      {{hostile, Json::Array({1, true, nullptr, hostile})}, {"empty", Json::Object()}});
  const Result<JsonDocument> document = JsonDocument::Parse(json.text());
  ASSERT_TRUE(document) << json.text();
  const std::vector<JsonView> items = (*document)[hostile].Items();
  ASSERT_EQ(items.size(), 4);
  EXPECT_EQ(items[0].Int(), 1);
  EXPECT_EQ(items[1].Bool(), true);
  EXPECT_TRUE(items[2].IsNull());
  EXPECT_EQ(items[3].String(), hostile);
  EXPECT_TRUE((*document)["absent"]["deeper"].IsNull());
}

TEST(Json, NestsUpToALimit) {
  const auto nested = [](size_t depth) {
    return std::string(depth, '[') + R"("[{")" + std::string(depth, ']');
  };
  EXPECT_TRUE(JsonDocument::Parse(StrCat('[', nested(19'999), ',', nested(19'999), ']')));
  EXPECT_EQ(JsonDocument::Parse(nested(20'001)).status().message(),
            "JSON is nested deeper than the limit of 20000");
}

TEST(Json, IsOneWholeValue) {
  EXPECT_TRUE(JsonDocument::Parse("\xEF\xBB\xBF {} \n"));
  for (const std::string_view bad :
       std::vector<std::string_view>{"", " ", "{\"a\":", "{}{}", "1,2", {"{}\0x", 4}}) {
    EXPECT_EQ(JsonDocument::Parse(bad).status().fault(), Fault::kMalformed) << bad;
  }
}

TEST(Files, AnErrorNamesTheFile) {
  const std::string path = testing::TempDir() + "text";
  std::ofstream(path) << "content";
  EXPECT_EQ(ReadFile(path), "content");
  EXPECT_EQ(ReadFile(path + "-not").error().message(), path + "-not: No such file or directory");
  EXPECT_FALSE(ReadFile(testing::TempDir()));
  EXPECT_TRUE(ReadFile("/dev/zero").error().message().contains("limit"));
  EXPECT_EQ(ResolvePath("ca.crt", "/etc/skiff/config"), "/etc/skiff/ca.crt");
  EXPECT_EQ(ResolvePath("/ca.crt", "/etc/skiff/config"), "/ca.crt");
}

}  // namespace
}  // namespace skiff
