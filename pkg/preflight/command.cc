#include "pkg/preflight/command.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "pkg/base/strings.h"
#include "pkg/explain/command.h"
#include "pkg/explain/words.h"
#include "pkg/manager/server_version.h"
#include "pkg/preflight/changes.h"
#include "pkg/preflight/flags.h"
#include "pkg/preflight/gaps.h"
#include "pkg/preflight/held_back.h"
#include "pkg/preflight/read_only.h"

namespace skiff::preflight {
namespace {

constexpr std::string_view kUsage =
    R"(Tells what would change or be lost if skiff took kube-controller-manager's place.
It only reads, and runs beside that program.

Usage: skiff preflight [FLAG]... [FLAG OF KUBE-CONTROLLER-MANAGER]...

Without any flag of kube-controller-manager, it takes those of that program's pod in
kube-system, or else the defaults. --kube-api-qps, --kube-api-burst and -v are added to those.

Flags:
  -o, --output FORMAT        text (the default) or json.
  --wait TIME                How long kube-controller-manager gets to make a write that
                             skiff would make. Default: 25s.
  --kubeconfig FILE          Default: KUBECONFIG, or else ~/.kube/config.
  --context NAME             Default: the current one.
  --as USER                  Read as this user; also --as-group and --as-uid.
  --request-timeout TIME     For each request: 30, 2m, or 0 for none. Default: 1m.

Exit code: 0 if nothing would change or be lost, 2 if something would, 1 if it cannot tell.
)";

constexpr Duration kLongestWait = 24h;
constexpr int kRetries = 2;

bool IsOwn(std::string_view name) {
  return name == "-h" || name.starts_with("-o") || std::ranges::contains(OwnFlags(), name);
}

void Progress(std::string_view step) {
  if (isatty(STDERR_FILENO) != 0) std::cerr << step << "…\n";
}

// Without --root-ca-file, the root CA is that of the manager's kubeconfig, which need not be ours.
std::string PublishedCa(const Reader& reader) {
  std::string ca;
  // Where this fails, so does the controller that publishes it, which is reported.
  static_cast<void>(reader.ForEach(
      "configmaps", {.ns = "kube-system", .fields = "metadata.name=kube-root-ca.crt"},
      [&](const JsonValue& published) { ca = TextOf(published["data"]["ca.crt"]); }));
  return ca;
}

void CheckVersion(client::Client& client, Report& report) {
  const Result<manager::ServerVersion> version = manager::ReadServerVersion(client, {});
  if (!version) {
    report.unreadable.emplace("/version", version.error().message());
    return;
  }
  report.server_version = version->text;
  if (std::optional<std::string> why = manager::WhyUntested(*version)) {
    why->front() = 'T';
    report.gaps.push_back({.id = "server-version", .text = *why + '.'});
  }
}

std::int64_t PeakMemoryBytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return std::int64_t{usage.ru_maxrss} * 1024;
}

Result<manager::Options> ReadOptions(const Request& request, const Reader& reader, Report& report) {
  if (!OnlyTuneTheCheck(request.manager_flags)) return OptionsOfDryRun(request.manager_flags);
  PodSettings pod = FindSettings(reader, report);
  // RunCommand has set it already, so other threads see only a pointer change.
  if (!pod.time_zone.empty()) setenv("TZ", pod.time_zone.c_str(), 1);
  pod.flags.append_range(request.manager_flags);
  Result<manager::Options> options = OptionsOfDryRun(pod.flags);
  if (options) return options;
  return options.error().In("skiff would not start with the flags of the pod " + report.flag_pod);
}

Result<Report> Check(const Request& request, Clock& clock) {
  // A mistyped flag is named before anything is read.
  const Result<manager::Options> given = OptionsOfDryRun(request.manager_flags);
  if (!given) return given.error();
  if (!given->master.empty()) return Invalid("--master is not used here: give a --kubeconfig");
  const Result<client::CommandConfig> access = explain::LoadAccess(request.question, clock);
  if (!access) return access.error();
  const manager::Cluster cluster{access->config};

  ReadOnly read_only;
  metrics::Registry metrics;
  const Duration timeout = request.question.request_timeout;
  manager::Clients clients(cluster, {.qps = -1, .timeout = timeout, .retries = kRetries}, clock,
                           metrics);
  Result<manager::ClientSetup> setup = clients.AsManager("preflight");
  if (!setup) return setup.error();
  setup->transport = read_only.Guard(setup->transport);
  client::Client& client = clients.Add(*setup);
  const Result<client::Discovery> discovery = client::Discover(client, {});
  if (!discovery) return discovery.error().In("cannot read the cluster");
  const Reader reader(client, *discovery);

  Report report{.server = cluster.config.server.HostAndPort(),
                .flag_source = FlagSource::kCommandLine,
                .unreadable = discovery->failed};
  Result<manager::Options> options = ReadOptions(request, reader, report);
  if (!options) return options.error();
  report.standalone = options->standalone;
  options->client.timeout = timeout;
  options->client.retries = kRetries;
  const std::string published = PublishedCa(reader);
  options->SetKubeconfigCa(published.empty() ? cluster.config.ca_pem : published);

  Progress("Looking for what skiff lacks");
  CheckVersion(client, report);
  report.gaps.append_range(GapsOfFlags(*options));
  FindGapsOfObjects(reader, *options, report);
  DropUnfitControllers(*options, report);

  Progress("Running the controllers dry");
  if (Status ran = FindChanges(*options, cluster, reader, request.wait, clock, report); !ran.ok()) {
    return ran;
  }
  for (const controller::Definition& definition : options->controllers) {
    std::string name(definition.name);
    if (!report.unfinished.contains(name)) report.checked.push_back(std::move(name));
  }
  report.unknowns.append_range(std::to_array<std::string>(
      {"What only a timer would do later: a CronJob's next run, an eviction after a grace period "
       "or "
       "a toleration, a deadline, a forced detach, a slow scale-down, a clean-up by age.",
       "What would follow from a write, and whether admission would let it pass.",
       "Whether the manager's own kubeconfig and roles suffice: this ran with yours."}));
  report.peak_memory_bytes = PeakMemoryBytes();
  return report;
}

int Fail(const Status& error) {
  std::cerr << "skiff preflight: " << explain::Printable(error.message()) << '\n';
  return EXIT_FAILURE;
}

int Print(std::string_view text, int code) {
  return std::cout << text << std::flush ? code : Fail(Failed("cannot write to stdout"));
}

}  // namespace

std::vector<std::string> OwnFlags() {
  return {"--output",   "--wait",   "--kubeconfig",      "--context", "--as",
          "--as-group", "--as-uid", "--request-timeout", "--help"};
}

Result<Request> ParseRequest(std::span<const std::string> arguments) {
  Request request;
  std::vector<std::string> for_explain{"explain", "--request-timeout=1m"};
  for (size_t i = 1; i < arguments.size(); ++i) {
    const std::string& word = arguments[i];
    const std::string name = word.substr(0, word.find('='));
    if (!IsOwn(name)) {
      if (word != "--") request.manager_flags.push_back(word);
      continue;
    }
    std::string flag = word;
    if (word == "-o" || (word == name && name.starts_with("--") && name != "--help")) {
      if (++i == arguments.size()) return Invalid(word + " needs a value");
      flag += '=' + arguments[i];
    }
    if (name == "--wait") {
      const std::optional<Duration> wait = ParseDuration(flag.substr(name.size() + 1));
      if (!wait || *wait < 0s || *wait > kLongestWait) {
        return Invalid("--wait takes a duration of up to 24h, such as 25s or 2m");
      }
      request.wait = *wait;
      continue;
    }
    if (name == "--output" || name.starts_with("-o")) {
      const size_t start = flag.contains('=') ? flag.find('=') + 1 : 2;
      if (const std::string form = flag.substr(start); form != "text" && form != "json") {
        return Invalid(StrCat("-o takes text or json, not \"", form, '"'));
      }
    }
    for_explain.push_back(std::move(flag));
  }
  Result<explain::Question> question = explain::ParseQuestion(for_explain);
  if (!question) return question.error();
  request.question = std::move(*question);
  return request;
}

int RunCommand(std::span<const std::string> arguments) {
  const Result<Request> request = ParseRequest(arguments);
  if (!request) return Fail(request.error());
  if (request->question.help) return Print(kUsage, EXIT_SUCCESS);
  // CronJobs follow the manager's zone, which is not that of this machine.
  setenv("TZ", "UTC", 0);
  DivertLog();
  const Result<Report> report = Check(*request, SystemClock());
  if (!report) return Fail(report.error());
  const bool json = request->question.output == explain::Output::kJson;
  return Print(json ? RenderJson(*report) : RenderText(*report), ExitCode(*report));
}

}  // namespace skiff::preflight
