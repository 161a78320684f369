#include "pkg/explain/render.h"

#include <gtest/gtest.h>

#include "pkg/base/json_reader.h"
#include "pkg/explain/words.h"

namespace skiff::explain {
namespace {

Row MakeRow(size_t parent, Relation relation, const Symbol& name, std::string detail = "live") {
  return {
      .parent = parent,
      .relation = relation,
      .object = {.api_version = "v1", .kind = "Secret", .ns = "shop", .name = name, .uid = name},
      .state = "live",
      .detail = std::move(detail)};
}

Answer Sample() {
  Answer answer{
      .advice = {.verdict = "Stuck.", .next_step = "Look:", .command = "kubectl get"},
      .tree = {MakeRow(0, Relation::kSubject, "a"), MakeRow(0, Relation::kOwner, "up"),
               MakeRow(1, Relation::kOwner, "top"),
               MakeRow(0, Relation::kDependent, "b\"\x1b&", "held by x")},
      .gaps = {{.what = "pods", .error = Status(ApiError{.code = 403, .message = "no"})}}};
  answer.tree.back().finalizers = {"x", "z"};
  answer.tree.back().holds = answer.tree.back().cause = true;
  return answer;
}

TEST(Render, Text) {
  EXPECT_EQ(RenderText(Sample(), false), R"(Stuck.
Next: Look:
  kubectl get

Secret shop/a: live
├─ owned by Secret up: live
│  └─ owned by Secret top: live
└─ owns Secret b"\x1B&: held by x; finalizers: z  <- cause

Could not read (forbidden): pods
)");
  EXPECT_TRUE(RenderText(Sample(), true).starts_with("\x1b[1mStuck.\x1b[0m\n"));
}

TEST(Render, ShowsAFinalizerWhoseNameIsPartOfAnother) {
  Answer answer{.tree = {MakeRow(0, Relation::kSubject, "a", "held by a.io/clean-dns")}};
  answer.tree.back().finalizers = {"a.io/clean-dns", "a.io/clean"};
  EXPECT_TRUE(RenderText(answer, false).ends_with("a.io/clean-dns; finalizers: a.io/clean\n"));
}

TEST(Render, Json) {
  const Result<JsonDocument> json = JsonDocument::Parse(RenderJson(Sample()));
  ASSERT_TRUE(json);
  EXPECT_EQ((*json)["verdict"].String(), "Stuck.");
  EXPECT_EQ((*json)["partial"].Bool(), true);
  const std::vector<JsonView> tree = (*json)["tree"].Items();
  ASSERT_EQ(tree.size(), 4);
  EXPECT_TRUE(tree[0]["parent"].IsNull());
  EXPECT_EQ(tree[2]["parent"].Int(), 1);
  EXPECT_EQ(tree[3]["name"].String(), "b\"\x1b&");
}

TEST(Render, YamlQuotesAllText) {
  EXPECT_EQ(AsYaml(R"({"a":"no","b":[],"c":[{"d":1,"e":["x\n",null]},true],"f":{"g":{}}})").value(),
            R"(a: "no"
b: []
c:
- d: 1
  e:
  - "x\n"
  - null
- true
f:
  g: {}
)");
}

TEST(Render, DotDrawsEachObjectOnceWithEdgesFromOwners) {
  Answer answer = Sample();
  answer.tree.push_back(MakeRow(3, Relation::kDependent, "a"));
  EXPECT_EQ(RenderDot(answer), R"(strict digraph explanation {
  label="Stuck.";
  labelloc=t;
  node [shape=box];
  n0 [label="Secret shop/a\nlive", penwidth=2];
  n1 [label="Secret shop/up\nlive"];
  n1 -> n0 [label="owns"];
  n2 [label="Secret shop/top\nlive"];
  n2 -> n1 [label="owns"];
  n3 [label="Secret shop/b\"\\x1B&amp;\nheld by x; finalizers: z", color=red];
  n0 -> n3 [label="owns", color=red];
  n3 -> n0 [label="owns"];
}
)");
}

TEST(Words, ForeignTextStaysText) {
  struct Case {
    std::string_view text, printable, json, shell;
  };
  for (const Case& one : std::vector<Case>{
           {"a/b.c", "a/b.c", "a/b.c", "a/b.c"},
           {"", "", "", "''"},
           {"größe 🙂", "größe 🙂", "größe 🙂", "'größe 🙂'"},
           {"it's $(x)", "it's $(x)", "it's $(x)", R"('it'\''s $(x)')"},
           {"\x7f'", R"(\x7F')", R"(\u007F')", R"($'\x7F\x27')"},
           {"\xc2\x9b", R"(\x9B)", R"(\u009B)", R"($'\xC2\x9B')"},
           {"\xe2\x80\xa8", "\\u2028", "\\u2028", R"($'\xE2\x80\xA8')"},
           {"\xef\xbb\xbf", "\\uFEFF", "\\uFEFF", R"($'\xEF\xBB\xBF')"},
           {"\xc0\x9b", R"(\xC0\x9B)", "\\uFFFD\\uFFFD", R"($'\xC0\x9B')"},
           {"\xe2\x80", R"(\xE2\x80)", "\\uFFFD\\uFFFD", R"($'\xE2\x80')"},
       }) {
    EXPECT_EQ(Printable(one.text), one.printable);
    EXPECT_EQ(PrintableJson(one.text), one.json);
    EXPECT_EQ(ShellQuote(one.text), one.shell);
  }
}

}  // namespace
}  // namespace skiff::explain
