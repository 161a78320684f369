#include <gtest/gtest.h>

#include <set>

#include "pkg/api/codec.h"
#include "pkg/api/deployment.h"
#include "pkg/api/pod.h"
#include "pkg/api/quantity.h"
#include "pkg/api/replica_set.h"
#include "pkg/api/wire_test.h"
#include "pkg/base/strings.h"

namespace skiff::api {
namespace {

TEST(LabelSelector, MatchesAndSpellsEachOperator) {
  struct Case {
    LabelRequirement requirement;
    std::string_view text;
    std::string_view matches;  // Without the label, with "", with "a", with "z".
  };
  const std::vector<StringMap> labels{{}, {{"k", ""}}, {{"k", "a"}}, {{"k", "z"}}};
  for (const Case& one : std::vector<Case>{
           {{"k", "In", {"a", "b"}}, "app=web,k in (a,b)", "--y-"},
           {{"k", "NotIn", {"a", "b"}}, "app=web,k notin (a,b)", "yy-y"},
           {{"k", "Exists"}, "app=web,k", "-yyy"},
           {{"k", "DoesNotExist"}, "app=web,!k", "y---"},
           {{"k", "Gt", {"a"}}, "", "----"},
       }) {
    const LabelSelector selector{.pairs = {{"app", "web"}}, .requirements = {one.requirement}};
    std::string matches;
    for (const StringMap& each : labels) {
      EXPECT_FALSE(selector.Matches(each));
      matches += selector.Matches(each.With("app", "web")) ? 'y' : '-';
    }
    EXPECT_EQ(matches, one.matches);
    EXPECT_EQ(selector.IsUnderstood() ? selector.ToString() : "", one.text);
  }
}

TEST(ExactAmount, IsTheSameOnlyForTheSameAmount) {
  const std::vector<std::vector<std::string_view>> amounts{
      {"1Gi", "1073741824", "1024Mi", "1.073741824G", "+1073741824000m"},
      {"1G", "1e9", "1E+9", "1000M", "001000000k"},
      {"0", "0.0", "-0", "0Ki"},
      {"1500m", "1.5"},
      {"-1500m", "-1.50"},
      {"1n", ".000000001"},
      {"2n"},
      {"8Ei", "9223372036854775808"},
      {"9223372036854775807"},
  };
  std::set<std::string> distinct;
  for (const auto& spellings : amounts) {
    const std::optional<std::string> first = ExactAmount(spellings.front());
    ASSERT_TRUE(first && distinct.insert(*first).second) << spellings.front();
    for (const std::string_view each : spellings) EXPECT_EQ(ExactAmount(each), first) << each;
  }
  for (const std::string_view text : {"", "Gi", ".", "1.2.3", "1x", "--1", "1e"}) {
    EXPECT_EQ(ExactAmount(text), std::nullopt) << text;
  }
}

TEST(TemplateFingerprint, IgnoresTheHashLabelAndNothingElseInJson) {
  const auto of = [](std::string_view labels, std::string_view spec) {
    const std::string json =
        StrCat(R"({"metadata":{"name":"a"},"spec":{"template":{"metadata":{)",
               R"("labels":{"app":"web")", labels, "}},\"spec\":", spec, "}}}");
    return (*Decode<Deployment>({.bytes = json}))->fingerprint;
  };
  const std::string_view spec = R"({"a":[1,2],"b":{}})";
  EXPECT_TRUE(of("", spec).ProvesEqual(of(R"(,"pod-template-hash":"x")", spec)));
  EXPECT_FALSE(of("", spec).ProvesEqual(of(R"(,"tier":"x")", spec)));
  for (const std::string_view other :
       {R"({"a":[2,1],"b":{}})", R"({"a":[1,2]})", R"({"a":[1,2],"b":[]})",
        R"({"a":[1,"2"],"b":{}})",
        R"({"a":[1,2],"b":{"metadata":{"labels":{"pod-template-hash":"x"}}}})"}) {
    EXPECT_FALSE(of("", spec).ProvesEqual(of("", other))) << other;
  }
  EXPECT_FALSE(of("", R"({"a":0.5})").ProvesEqual(of("", R"({"a":0.25})")));
}

TEST(TemplateFingerprint, IgnoresTheHashLabelAndNothingElseInProtobuf) {
  using wire::Bytes;
  const auto of = [](unsigned field, const std::string& key, const std::string& spec) {
    const std::string entry = key.empty() ? "" : Bytes(field, Bytes(1, key) + Bytes(2, "x"));
    return TemplateFingerprint::OfProtobuf(Bytes(1, Bytes(1, "") + entry) + Bytes(2, spec));
  };
  EXPECT_TRUE(of(11, "", "a").ProvesEqual(of(11, "pod-template-hash", "a")));
  EXPECT_FALSE(of(11, "", "a").ProvesEqual(of(12, "pod-template-hash", "a")));
  EXPECT_FALSE(of(11, "", "a").ProvesEqual(of(11, "tier", "a")));
  EXPECT_FALSE(of(11, "", "a").ProvesEqual(of(11, "", "b")));
}

TEST(Pod, KeepsItsDeletionCostAndTheRestartsThatCount) {
  const auto decode = [](std::string_view cost, std::string_view rest) {
    const std::string json =
        StrCat(R"({"metadata":{"name":"a","annotations":{)",
               R"("controller.kubernetes.io/pod-deletion-cost":")", cost, "\"}}", rest, '}');
    return *Decode<Pod>({.bytes = json});
  };
  for (const std::string_view nothing : {"0", "", "+1", "01", "1.5", "2147483648"}) {
    EXPECT_TRUE(decode(nothing, "")->rank.empty()) << nothing;
  }
  const Ptr<Pod> pod = decode("-7", R"(,
      "spec":{"initContainers":[{"name":"once"},{"name":"side","restartPolicy":"Always"}]},
      "status":{"containerStatuses":[{"restartCount":4},{"restartCount":1}],
                "initContainerStatuses":[{"name":"once","restartCount":9},
                                         {"name":"side","restartCount":2}]})");
  EXPECT_EQ(pod->deletion_rank(), (DeletionRank{.cost = -7, .restarts = 4, .sidecar_restarts = 2}));
}

TEST(StatusUpdate, HasAllMetadataAndNoSpec) {
  const Ptr<ReplicaSet> set = *Decode<ReplicaSet>({.bytes = R"({"spec":{"replicas":3},
      "metadata":{"name":"a","finalizers":["f"],"labels":{"l":"1"},"annotations":{"n":"2"}}})"});
  EXPECT_EQ(
      ToJson(StatusUpdate<ReplicaSet>{{*set}, {.ready = 1}}).text(),
      R"({"apiVersion":"apps/v1","kind":"ReplicaSet","metadata":{"name":"a","finalizers":["f"],)"
      R"("labels":{"l":"1"},"annotations":{"n":"2"}},"status":{"replicas":0,"readyReplicas":1}})");
}

}  // namespace
}  // namespace skiff::api
