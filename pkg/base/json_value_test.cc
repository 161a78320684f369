#include "pkg/base/json_value.h"

#include <gtest/gtest.h>

namespace skiff {
namespace {

TEST(JsonValue, LosesNothingOnTheWayThrough) {
  const std::string text =
      R"({"":[3,1,2],"a":9007199254740993,"b":-9223372036854775808,"c":1.50e3,"d":0,"e":false,)"
      R"("f":"","g":{},"h":[],"i":null,"j":"é \"q\" \\ <&>\n😀\u0000","k":[[{}],{"{":"["}]})";
  EXPECT_EQ(JsonValue::Parse(text)->ToJson().text(), text);
}

TEST(JsonValue, OrderOfMembersMeansNothingAndThatOfItemsDoes) {
  EXPECT_EQ(*JsonValue::Parse(R"({"b":1, "a":2})"), *JsonValue::Parse(R"({"a":2,"b":1})"));
  EXPECT_NE(*JsonValue::Parse("[1,2]"), *JsonValue::Parse("[2,1]"));
  EXPECT_NE(*JsonValue::Parse("1"), *JsonValue::Parse(R"("1")"));
}

TEST(JsonValue, EditMakesTheWayAndReadingDoesNot) {
  JsonValue value = Json::Object({{"keep", 1}, {"drop", 2}, {"metadata", nullptr}});
  EXPECT_TRUE(value["spec"]["template"].IsNull());
  value.Edit("metadata").Edit("labels").Set("a", Json("b"));
  value.Erase("drop");
  EXPECT_EQ(value.ToJson().text(), R"({"keep":1,"metadata":{"labels":{"a":"b"}}})");
}

TEST(JsonValue, RefusesWhatIsMalformedOrTooDeep) {
  const auto nested = [](size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  EXPECT_TRUE(JsonValue::Parse(nested(JsonValue::kMaxDepth)));
  for (const std::string& text : {std::string(), std::string("{"), std::string("{} {}"),
                                  std::string("1\0", 2), nested(1'000'000)}) {
    EXPECT_EQ(JsonValue::Parse(text).status().fault(), Fault::kMalformed);
  }
}

}  // namespace
}  // namespace skiff
