#include <gtest/gtest.h>

#include "pkg/base/strings.h"
#include "pkg/preflight/changes.h"
#include "pkg/preflight/command.h"
#include "pkg/preflight/flags.h"
#include "pkg/preflight/gaps.h"
#include "pkg/preflight/held_back.h"
#include "pkg/preflight/read_only.h"
#include "test/fakes/fake_transport.h"

namespace skiff::preflight {
namespace {

using Words = std::vector<std::string>;

TEST(Request, PartsItsOwnFlagsFromTheManagers) {
  const Request request =
      ParseRequest(Words{"preflight", "--controllers", "*,-ttl", "-o", "json", "--kubeconfig", "a",
                         "--wait=2m", "--", "--v=2", "--context=b"})
          .value();
  EXPECT_EQ(request.manager_flags, (Words{"--controllers", "*,-ttl", "--v=2"}));
  EXPECT_EQ(request.question.output, explain::Output::kJson);
  EXPECT_EQ(request.question.kubeconfig, "a");
  EXPECT_EQ(request.question.context, "b");
  EXPECT_EQ(request.wait, 2min);
  for (const char* bad : {"-oyaml", "--output=", "--wait=soon", "--wait=-1s", "--wait", "-o"}) {
    EXPECT_FALSE(ParseRequest(Words{"preflight", bad})) << bad;
  }
}

TEST(Flags, AreFoundHoweverThePodStartsTheProgram) {
  for (
      const char* containers : {
          R"({"command":["kube-controller-manager","--a","kube-controller-manager"]})",
          R"({"command":["/bin/kube-controller-manager"],"args":["--a","kube-controller-manager"]})",
          R"({"args":["--a","kube-controller-manager"]})",
          R"({"command":["/go-runner","--log-file=/kube-controller-manager"],
               "args":["/bin/kube-controller-manager","--a","kube-controller-manager"]})",
          R"({"name":"sidecar","args":["--b"]},
              {"name":"kube-controller-manager","args":["--a","kube-controller-manager"]})",
      }) {
    const JsonValue pod =
        JsonValue::Parse(StrCat(R"({"spec":{"containers":[)", containers, "]}}")).value();
    EXPECT_EQ(FlagsOfPod(pod), (Words{"--a", "kube-controller-manager"})) << containers;
  }
}

TEST(Flags, CannotTurnTheDryRunOff) {
  EXPECT_TRUE(OptionsOfDryRun(Words{"--dry-run=false"}).value().dry_run);
  EXPECT_EQ(OptionsOfDryRun(Words{"--cluster-name"}).status().message(),
            "--cluster-name needs a value");
}

TEST(Gaps, OfFlags) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"--feature-gates=RotateKubeletServerCertificate=true,JobManagedBy=true", ""},
      {"--feature-gates=HPAScaleToZero=false,AllAlpha=false", ""},
      {"--feature-gates=HPAScaleToZero=true", "HPAScaleToZero is on"},
      {"--feature-gates=JobManagedBy=false", "JobManagedBy is off"},
      {"--feature-gates=AllBeta=false", "AllBeta is off"},
      {"--controllers=selinux-warning-controller", "selinux-warning-controller is on"},
  };
  for (const auto& [flag, expected] : cases) {
    const auto gaps = GapsOfFlags(OptionsOfDryRun(Words{"--controllers=ttl", flag}).value());
    ASSERT_EQ(gaps.size(), expected.empty() ? 0 : 1) << flag;
    EXPECT_TRUE(gaps.empty() || gaps[0].text.contains(expected)) << flag;
  }
}

// The ids of the gaps that this one object shows.
std::string GapsOf(const std::string& plural, const std::string& group, std::string_view members) {
  const auto server = std::make_shared<fakes::FakeTransport>();
  server->On("GET ", fakes::ListReply({StrCat(R"({"metadata":{"name":"a"},)", members, '}')}));
  metrics::Registry metrics;
  client::Client client(server, {}, SystemClock(), metrics);
  const client::Discovery discovery{
      .served = {{.resource = {.group = group, .version = "v1", .plural = plural}}}};
  Report report;
  FindGapsOfObjects(Reader(client, discovery), {.standalone = true}, report);
  Words ids;
  for (const Gap& gap : report.gaps) ids.push_back(gap.id);
  return report.unreadable.empty() ? Join(ids, " ") : "unreadable";
}

TEST(Gaps, OfObjects) {
  const std::vector<std::array<std::string, 4>> cases{
      {"persistentvolumes", "", R"("spec":{"awsElasticBlockStore":{}})", ""},
      {"persistentvolumes", "", R"("spec":{"azureDisk":{"kind":"Managed"}})", ""},
      {"persistentvolumes", "", R"("spec":{"azureDisk":{"kind":"Shared"}})", "azure-volume"},
      {"persistentvolumes", "", R"("spec":{"flexVolume":{}},"status":{"phase":"Failed"})",
       "flex-volume"},
      {"persistentvolumes", "",
       R"("spec":{"hostPath":{"path":"/tmp/a"},"persistentVolumeReclaimPolicy":"Delete"})",
       "host-path-deletion"},
      {"persistentvolumes", "",
       R"("spec":{"hostPath":{"path":"/var/a"},"persistentVolumeReclaimPolicy":"Delete"})", ""},
      {"pods", "", R"("spec":{"containers":[],"volumes":[{"cinder":{}},{"flexVolume":{}}]})",
       "inline-cloud-volume flex-volume"},
      {"pods", "",
       R"("spec":{"containers":[],"volumes":[{"cinder":{}}]},"status":{"phase":"Succeeded"})", ""},
      {"cronjobs", "batch",
       R"("spec":{"jobTemplate":{"spec":{"template":{"spec":{"volumes":[{"cinder":{}}]}}}}})",
       "inline-cloud-volume"},
      {"nodes", "", R"("status":{"volumesAttached":[{"name":"kubernetes.io/csi/a^b"}]})", ""},
      {"nodes", "", R"("status":{"volumesAttached":[{"name":"flex/a"}]})", "foreign-attachment"},
      {"statefulsets", "apps",
       R"("spec":{"updateStrategy":{"rollingUpdate":{"maxUnavailable":1}}})", ""},
      {"statefulsets", "apps",
       R"("spec":{"updateStrategy":{"rollingUpdate":{"maxUnavailable":"50%"}}})",
       "stateful-set-max-unavailable"},
      {"horizontalpodautoscalers", "autoscaling",
       R"("spec":{"minReplicas":0,"behavior":{"scaleUp":{"tolerance":"0.2"}}})",
       "autoscaler-scale-to-zero autoscaler-tolerance"},
      {"resourceslices", "resource.k8s.io",
       R"("spec":{"devices":[{"taints":[{"effect":"NoExecute"}]}]})", "device-taint"},
  };
  for (const auto& [plural, group, members, ids] : cases) {
    EXPECT_EQ(GapsOf(plural, group, members), ids) << members;
  }
}

TEST(Changes, AreMadeTooOnlyByAWriteOfTheSameKind) {
  using enum api::EventType;
  const auto made = [](std::string verb, std::string resource, api::EventType type,
                       std::string_view kubectl_time = "1") {
    const std::string object =
        StrCat(R"({"metadata":{"managedFields":[{"manager":"kubectl","time":")", kubectl_time,
               R"("},{"manager":"kube-controller-manager","subresource":"status","time":"2"}]}})");
    return IsMadeToo({.verb = std::move(verb), .resource = std::move(resource)}, type,
                     JsonValue::Parse(object).value());
  };
  EXPECT_TRUE(made("create", "pods", kAdded));
  EXPECT_FALSE(made("create", "pods", kDeleted));
  EXPECT_TRUE(made("delete", "jobs", kDeleted));
  EXPECT_FALSE(made("delete", "jobs", kModified));
  EXPECT_TRUE(made("update", "jobs/status", kModified));
  EXPECT_FALSE(made("update", "jobs/status", kModified, "3"));
  EXPECT_FALSE(made("update", "jobs", kModified));
  EXPECT_FALSE(made("patch", "nodes/status", kModified));
}

TEST(HeldBack, ReadsWhatTheDryRunReports) {
  metrics::Registry metrics;
  const HeldBack held_back(SystemClock());
  client::DryRun(metrics).Report(
      "a-controller",
      {.verb = "patch", .resource = "roles/status", .object = "n/a (b): c", .reason = "d (e): f"});
  const Changes changes = held_back.changes();
  ASSERT_EQ(changes.size(), 1);
  const auto& [controller, verb, resource, object, reason] = *changes.begin();
  EXPECT_EQ((Words{controller, verb, resource, object, reason}),
            (Words{"a-controller", "patch", "roles/status", "n/a (b): c", "d (e): f"}));
}

TEST(ReadOnly, SendsNoWriteAndKeepsTheFailuresThatLast) {
  const auto server = std::make_shared<fakes::FakeTransport>();
  ReadOnly read_only;
  metrics::Registry metrics;
  client::Client client(read_only.Guard(server), {.qps = -1}, SystemClock(), metrics);
  const auto call = [&](std::string_view method, std::string path) {
    return client.rest().Call({.method = method, .path = std::move(path)}, {}).has_value();
  };
  server->On("", fakes::FakeReply{});
  for (const char* method : {"POST", "PUT", "PATCH", "DELETE"}) EXPECT_FALSE(call(method, "/a"));
  EXPECT_TRUE(server->Seen().empty());

  server->On("GET /apis/batch", fakes::ErrorReply(403));
  server->On("GET /api/v1/nodes", fakes::ErrorReply(404));
  server->Once("GET /api/v1/pods", fakes::ErrorReply(500));
  EXPECT_FALSE(call("GET", "/apis/batch/v1/namespaces/a/jobs/b"));
  EXPECT_FALSE(call("GET", "/api/v1/nodes/a"));
  EXPECT_FALSE(call("GET", "/api/v1/pods?limit=1"));
  EXPECT_TRUE(read_only.Failures().contains("pods"));
  EXPECT_TRUE(call("GET", "/api/v1/pods"));
  ASSERT_EQ(read_only.Failures().size(), 1);
  EXPECT_TRUE(read_only.Failures().contains("jobs.batch"));

  server->On("GET /apis/a.test/v1/widgets", fakes::ErrorReply(400));
  EXPECT_FALSE(call("GET", "/apis/a.test/v1/widgets"));
  EXPECT_TRUE(read_only.Failures().contains("widgets.a.test"));
}

TEST(Report, WhatIsUnreadOutweighsWhatIsFound) {
  Report report{.unchecked = {{"signer", "no key"}}};
  EXPECT_EQ(ExitCode(report), 0);
  report.changes.insert({.object = "a\x1b[2J"});
  EXPECT_EQ(ExitCode(report), 2);
  EXPECT_FALSE(RenderText(report).contains('\x1b'));
  report.unreadable["pods"] = "forbidden";
  EXPECT_EQ(ExitCode(report), 1);
}

}  // namespace
}  // namespace skiff::preflight
