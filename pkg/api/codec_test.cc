#include "pkg/api/codec.h"

#include <gtest/gtest.h>

#include <tuple>

#include "pkg/api/body.h"
#include "pkg/api/endpoint_slice.h"
#include "pkg/api/ip.h"
#include "pkg/api/node.h"
#include "pkg/api/pod.h"
#include "pkg/api/service.h"
#include "pkg/api/wire_test.h"
#include "pkg/base/base64.h"
#include "pkg/base/file.h"
#include "pkg/base/strings.h"

namespace skiff::api {
namespace {

using wire::Bytes;
using wire::Int;

// The object, once both forms have decoded alike.
template <class T>
T Both(std::string_view json, const std::string& protobuf) {
  const Result<Ptr<T>> from_json = Decode<T>({.format = Format::kJson, .bytes = json});
  const Result<Ptr<T>> from_protobuf = Decode<T>({.format = Format::kProtobuf, .bytes = protobuf});
  EXPECT_TRUE(from_json && from_protobuf) << from_json.status() << "; " << from_protobuf.status();
  if (!from_json || !from_protobuf) return {};
  EXPECT_TRUE(**from_json == **from_protobuf);
  return **from_json;
}

constexpr std::string_view kPodJson = R"({
  "metadata": {"name": "p", "namespace": "shop", "uid": "u", "resourceVersion": "7", "generation": 2,
    "creationTimestamp": null, "deletionTimestamp": "1970-01-01T00:01:40Z", "deletionGracePeriodSeconds": 0,
    "labels": {"b": "", "a": "1"}, "finalizers": ["f"], "managedFields": [{"manager": "m"}],
    "ownerReferences": [{"apiVersion": "v1", "kind": "K", "name": "o", "uid": "ou", "controller": false}]},
  "spec": {"nodeName": "n",
    "containers": [{"ports": [{"containerPort": 1}, {"name": "http", "containerPort": 80, "protocol": "TCP"}]}],
    "initContainers": [{"ports": [{"name": "once", "containerPort": 2}]},
                       {"restartPolicy": "Always", "ports": [{"name": "side", "containerPort": 3}]}],
    "tolerations": [{"key": "a", "effect": "NoSchedule"}, {"key": "b", "tolerationSeconds": -1}]},
  "status": {"phase": "Failed", "reason": "Evicted", "podIPs": [{"ip": "fd00:0::00AB"}],
    "conditions": [{"type": "Ready", "status": "True"}, {"type": "Ready", "status": "False"}]}})";

std::string PodProtobuf() {
  const std::string meta =
      Bytes(1, "p") + Bytes(2, "") + Bytes(3, "shop") + Bytes(5, "u") + Bytes(6, "7") + Int(7, 2) +
      Bytes(8, "") + Bytes(9, Int(1, 100) + Int(2, 0)) + Int(10, 0) +
      Bytes(11, Bytes(1, "a") + Bytes(2, "1")) +
      Bytes(13, Bytes(1, "K") + Bytes(3, "o") + Bytes(4, "ou") + Bytes(5, "v1") + Int(6, 0)) +
      Bytes(11, Bytes(1, "b") + Bytes(2, "")) + Bytes(14, "f") + Bytes(17, Bytes(1, "m")) +
      Int(900, 1);
  const std::string spec =
      Bytes(20, Bytes(6, Bytes(1, "once") + Int(3, 2))) +
      Bytes(20, Bytes(6, Bytes(1, "side") + Int(3, 3)) + Bytes(24, "Always")) +
      Bytes(2, Bytes(6, Int(3, 1)) + Bytes(6, Bytes(1, "http") + Int(3, 80) + Bytes(4, "TCP"))) +
      Bytes(10, "n") + Bytes(22, Bytes(1, "a") + Bytes(4, "NoSchedule")) +
      Bytes(22, Bytes(1, "b") + Int(5, -1));
  const std::string status = Bytes(1, "Failed") +
                             Bytes(2, Bytes(1, "Ready") + Bytes(2, "True") + Bytes(4, "")) +
                             Bytes(2, Bytes(1, "Ready") + Bytes(2, "False")) + Bytes(4, "Evicted") +
                             Bytes(12, Bytes(1, "fd00:0::00AB"));
  return Bytes(1, meta) + Bytes(2, spec) + Bytes(3, status);
}

TEST(Codec, PodKeepsWhatControllersRead) {
  const Pod pod = Both<Pod>(kPodJson, PodProtobuf());
  EXPECT_EQ(pod.meta.key().ToString(), "shop/p");
  EXPECT_EQ(pod.meta.deletion_time, Time(100s));
  EXPECT_EQ(pod.deletion_grace_seconds, 0);
  EXPECT_EQ(pod.labels, (StringMap{{"a", "1"}, {"b", ""}}));
  EXPECT_EQ(pod.meta.owners,
            (SharedList<OwnerReference>{{"v1", "K", "o", "ou", false, std::nullopt}}));
  EXPECT_EQ(pod.ports, (SharedList<ContainerPort>{{"http", "TCP", 80}, {"side", "", 3}}));
  EXPECT_EQ(pod.tolerations, (SharedList<Toleration>{{.key = "b", .seconds = -1}}));
  EXPECT_EQ(pod.ips, SharedList<Symbol>{"fd00::ab"});
  EXPECT_EQ(pod.ready, ConditionStatus::kTrue);
  EXPECT_FALSE(pod.ready_transition_time);
  EXPECT_TRUE(pod.evicted && pod.finished());
}

TEST(Codec, PodKeepsTheVolumesThatHoldData) {
  const auto volume = [](const std::string& name, const std::string& source) {
    return Bytes(1, Bytes(1, name) + Bytes(2, source));
  };
  const Pod pod = Both<Pod>(
      R"({"metadata":{"name":"p"},"spec":{"volumes":[{"name":"a","emptyDir":{}},
      {"name":"b","persistentVolumeClaim":{"claimName":"data"}},{"name":"c","ephemeral":{}},
      {"name":"d","iscsi":{"targetPortal":"h:1","iqn":"q","lun":2}},
      {"name":"e","fc":{"targetWWNs":["x","y"],"lun":3}},{"name":"f","cinder":{}}]}})",
      Bytes(1, Bytes(1, "p")) +
          Bytes(2, volume("a", Bytes(2, "")) + volume("b", Bytes(10, Bytes(1, "data"))) +
                       volume("c", Bytes(29, "")) +
                       volume("d", Bytes(8, Bytes(1, "h:1") + Bytes(2, "q") + Int(3, 2))) +
                       volume("e", Bytes(17, Bytes(1, "x") + Bytes(1, "y") + Int(2, 3))) +
                       volume("f", Bytes(13, ""))));
  std::string sources;
  for (const PodVolume& kept : pod.volumes) sources += StrCat(kept.name, '=', kept.source, ';');
  EXPECT_EQ(sources, "b=data;c=p-c;d=h:1:q:2;e=[x y]:3;f=cinder;");
}

TEST(Codec, ARealPodDecodesAlikeInBothFormats) {
  const std::string body = ReadFile("pkg/api/testdata/pod.pb").value();
  const Pod pod = Both<Pod>(ReadFile("pkg/api/testdata/pod.json").value(),
                            std::string(Unwrap(Format::kProtobuf, body).value().bytes));
  EXPECT_EQ(pod.ips, SharedList<Symbol>{"10.128.0.0"});
  EXPECT_EQ(pod.tolerations.size(), 2);
}

TEST(Codec, ReadsQuantitiesAndTargetPorts) {
  const Node node = Both<Node>(
      R"({"metadata":{"name":"n"},"status":{"allocatable":{"cpu":"3900m"}}})",
      Bytes(1, Bytes(1, "n")) + Bytes(3, Bytes(2, Bytes(1, "cpu") + Bytes(2, Bytes(1, "3900m")))));
  EXPECT_EQ(node.allocatable_millicores, 3900);
  const Service service = Both<Service>(
      R"({"metadata":{"name":"s"},"spec":{"clusterIP":"10.0.0.1","ports":[{"targetPort":80},{"targetPort":"web"}]}})",
      Bytes(1, Bytes(1, "s")) +
          Bytes(2, Bytes(1, Bytes(4, Int(1, 0) + Int(2, 80) + Bytes(3, ""))) +
                       Bytes(1, Bytes(4, Int(1, 1) + Int(2, 0) + Bytes(3, "web"))) +
                       Bytes(3, "10.0.0.1")));
  EXPECT_EQ(service.ports,
            (SharedList<ServicePort>{{.target = {.number = 80}}, {.target = {.name = "web"}}}));
  EXPECT_FALSE(service.headless);
}

TEST(Codec, RefusesWhatItCannotRead) {
  for (const char* json : {"", "[]", "{}", R"({"metadata":{"name":"p"})",
                           R"({"metadata":{"name":"p","ownerReferences":{}}})",
                           R"({"metadata":{"name":"p","deletionTimestamp":"soon"}})",
                           R"({"metadata":{"name":"p"},"spec":{"tolerations":[null]}})"}) {
    EXPECT_EQ(Decode<Pod>({.format = Format::kJson, .bytes = json}).status().fault(),
              Fault::kMalformed)
        << json;
  }
  for (const std::string& protobuf :
       {std::string(), PodProtobuf().substr(0, 40), Bytes(1, Bytes(1, "p") + Int(13, 1)),
        PodProtobuf() + Bytes(1, "")}) {
    EXPECT_EQ(Decode<Pod>({.format = Format::kProtobuf, .bytes = protobuf}).status().fault(),
              Fault::kMalformed);
  }
}

TEST(Codec, AWildTimeReadsAsTheNearestOrdinaryOne) {
  constexpr std::string_view kLatest = "9999-12-31T23:59:59Z";
  constexpr std::string_view kEarliest = "0000-01-01T00:00:00Z";
  for (const auto& [text, seconds, nearest] :
       std::vector<std::tuple<std::string_view, std::int64_t, std::string_view>>{
           {"10000-01-01T11:59:59Z", 253'402'343'999, kLatest},
           {"9999-12-31T23:59:59-12:00", INT64_MAX, kLatest},
           {"-0001-12-31T23:00:00Z", INT64_MIN, kEarliest}}) {
    const Pod pod =
        Both<Pod>(StrCat(R"({"metadata":{"name":"p","creationTimestamp":")", text, "\"}}"),
                  Bytes(1, Bytes(1, "p") + Bytes(8, Int(1, seconds) + Int(2, -1000))));
    EXPECT_EQ(FormatTime(pod.creation_time), nearest);
  }
}

TEST(Codec, SliceIsWrittenWholeAndWithoutEmptyParts) {
  EndpointSlice slice;
  slice.meta = {.ns = "shop", .name = "s", .resource_version = "3", .finalizers = {"theirs"}};
  slice.labels = {{EndpointSlice::kManagedByLabel, EndpointSlice::kSliceController}};
  slice.annotations = {{"note", "\"quoted\""}};
  slice.address_type = "IPv4";
  slice.entries = {{.addresses = {"10.0.0.1"}, .ready = false}};
  slice.ports = {{.port = 80}};
  const Json json = ToJson(slice);
  EXPECT_EQ(
      json.text(),
      R"({"apiVersion":"discovery.k8s.io/v1","kind":"EndpointSlice","metadata":{"name":"s","namespace":"shop",)"
      R"("resourceVersion":"3","finalizers":["theirs"],"labels":{"endpointslice.kubernetes.io/managed-by":)"
      R"("endpointslice-controller.k8s.io"},"annotations":{"note":"\"quoted\""}},"addressType":"IPv4",)"
      R"("endpoints":[{"addresses":["10.0.0.1"],"conditions":{"ready":false}}],"ports":[{"name":"","port":80}]})");
  EXPECT_TRUE(*Decode<EndpointSlice>({.format = Format::kJson, .bytes = json.text()}).value() ==
              slice);
}

TEST(StringMap, IsASortedSetOfPairs) {
  const StringMap labels{{"b", "2"}, {"a", "1"}, {"c", ""}};
  EXPECT_EQ(labels.With("a", "3").Without("c"), (StringMap{{"a", "3"}, {"b", "2"}}));
  EXPECT_TRUE(labels.Includes({{"c", ""}, {"a", "1"}}));
  EXPECT_FALSE(labels.Includes({{"d", ""}}));
  EXPECT_FALSE(labels.Includes({{"a", "2"}}));
}

TEST(Quantity, IsReadInThousandths) {
  for (const auto& [text, milli] :
       std::vector<std::pair<std::string, std::int64_t>>{{"4", 4000},
                                                         {"0.1", 100},
                                                         {"250m", 250},
                                                         {"1n", 1},
                                                         {"+2k", 2'000'000},
                                                         {"1Ki", 1'024'000},
                                                         {"12e-1", 1200},
                                                         {"1E+1", 10'000},
                                                         {"1E", INT64_MAX}}) {
    EXPECT_EQ(ParseMilli(text), milli) << text;
  }
  for (const char* bad : {"", "m", "1x", "1.2.3", "1e", "1-", "+-1", "1e+-1"}) {
    EXPECT_FALSE(ParseMilli(bad)) << bad;
  }
}

TEST(Amount, SumsAreExactAndPrintedAsTheServerPrintsThem) {
  for (const auto& [a, b, sum] :
       std::vector<std::array<const char*, 3>>{{"1Gi", "512Mi", "1536Mi"},
                                               {"1Gi", "1G", "2073741824"},
                                               {"0", "1Ki", "1Ki"},
                                               {"1Ki", "0.5", "1024500m"},
                                               {"1Ki", "-24", "1k"},
                                               {"23", "100m", "23100m"},
                                               {"1k", "500", "1500"},
                                               {"1e9", "2G", "3e9"},
                                               {"1e0", "1", "2"},
                                               {"1", "-1", "0"},
                                               {"1E", "1m", "1000000000000000000001m"},
                                               {"-1E", "-1", "-1000000000000000001"},
                                               {"7Ei", "7Ei", "9223372036854775807"},
                                               {"1e999", "1", "1e33"},
                                               {"-1n", "0", "-1m"},
                                               {"1.5Gi", "0", "1536Mi"},
                                               {"999E", "1E", "1000E"}}) {
    EXPECT_EQ((Amount::Parse(a).value() + Amount::Parse(b).value()).ToString(), sum) << a << b;
  }
}

TEST(Base64, KeepsEveryLength) {
  for (const std::string bytes : {"", "a", "ab", "abc", "\xff\xfe"}) {
    EXPECT_EQ(DecodeBase64(EncodeBase64(bytes)), bytes);
  }
  EXPECT_EQ(EncodeBase64Url("\xff\xfe"), "__4");
  for (const char* bad : {"a", "=", "ab!d"}) EXPECT_FALSE(DecodeBase64(bad)) << bad;
}

TEST(Ip, HasOneCanonicalForm) {
  EXPECT_EQ(CanonicalIp("010.1.0.09"), "10.1.0.9");
  EXPECT_EQ(CanonicalIp("::ffff:10.1.0.9"), "10.1.0.9");
  EXPECT_EQ(CanonicalIp("FD00:0:0::0001"), "fd00::1");
  for (const char* bad : {"", "10.1.0", "10.1.0.256", "10.1.0.1.", "fd00:::1", "host"})
    EXPECT_FALSE(CanonicalIp(bad)) << bad;
}

}  // namespace
}  // namespace skiff::api
