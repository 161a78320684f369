#include "pkg/manager/options.h"

#include <algorithm>
#include <array>

#include "pkg/base/file.h"
#include "pkg/base/strings.h"
#include "pkg/controller/identity/root_ca.h"
#include "pkg/manager/controller_options.h"
#include "pkg/manager/envtest.h"
#include "pkg/manager/reference.h"
#include "pkg/manager/selection.h"
#include "pkg/manager/version.h"
#include "pkg/settings/config_file.h"
#include "pkg/settings/flags.h"
#include "pkg/settings/value_text.h"

namespace skiff::manager {
namespace {

using settings::AnySetting;
using settings::Assignment;
using settings::List;
using settings::Path;
using settings::Setting;

constexpr Setting<Path> kConfig{
    {.flag = "config", .help = "A YAML or JSON file of settings. A flag beats the file."}};
constexpr Setting<bool> kPrintConfig{
    {.flag = "print-config",
     .preset = "false",
     .help = "Print the effective settings as a config file, and exit."}};
constexpr Setting<bool> kHelp{
    {.flag = "help", .preset = "false", .help = "Print the flags, and exit."}};
constexpr Setting<bool> kShowVersion{
    {.flag = "version", .preset = "false", .help = "Print the version, and exit."}};

constexpr Setting<bool> kStandalone{
    {.flag = "standalone",
     .key = "standalone",
     .preset = "false",
     .help = "Run in place of kube-controller-manager, not beside it: `*` means what it means "
             "there, and the default Lease is that program's. It is the default where skiff is "
             "started under that program's name."}};
constexpr Setting<bool> kDryRun{
    {.flag = "dry-run",
     .key = "dryRun",
     .preset = "false",
     .help = "Log each write in place of sending it. A dry run takes no Lease, records no Event "
             "and reads with the kubeconfig's identity."}};
constexpr Setting<bool> kUseServiceAccounts{
    {.flag = "use-service-account-credentials",
     .key = "useServiceAccountCredentials",
     .preset = "false",
     .help = "Let each controller act as its own ServiceAccount in kube-system.",
     .configz = "KubeCloudShared.UseServiceAccountCredentials"}};
constexpr Setting<Duration> kMinResyncPeriod{
    {.flag = "min-resync-period",
     .key = "minResyncPeriod",
     .preset = "12h",
     .help = "Controllers look at every cached object again after once to twice this time. 0 "
             "turns that off.",
     .min = 0,
     .configz = "Generic.MinResyncPeriod"}};

constexpr Setting<Path> kKubeconfig{
    {.flag = "kubeconfig",
     .key = "clientConnection.kubeconfig",
     .help = "The kubeconfig file. With neither this nor a master, skiff uses the cluster of its "
             "pod. It ignores `KUBECONFIG` and `~/.kube/config`.",
     .configz = "Generic.ClientConnection.Kubeconfig"}};
constexpr Setting<std::string> kMaster{
    {.flag = "master",
     .key = "clientConnection.master",
     .help = "The API server's URL, in place of the kubeconfig's."}};
constexpr Setting<double> kQps{
    {.flag = "kube-api-qps",
     .key = "clientConnection.qps",
     .preset = "20",
     .help = "Requests a second, for each controller. Negative means no limit, and 0 means 5.",
     .configz = "Generic.ClientConnection.QPS"}};
constexpr Setting<int> kBurst{{.flag = "kube-api-burst",
                               .key = "clientConnection.burst",
                               .preset = "30",
                               .help = "Requests at once, for each controller.",
                               .configz = "Generic.ClientConnection.Burst"}};
constexpr std::string_view kProtobuf = "application/vnd.kubernetes.protobuf";
constexpr Setting<std::string> kContentType{
    {.flag = "kube-api-content-type",
     .key = "clientConnection.contentType",
     .preset = kProtobuf,
     .help = "The encoding to ask the API server for.",
     .choices = "application/vnd.kubernetes.protobuf,application/json",
     .configz = "Generic.ClientConnection.ContentType"}};

constexpr Setting<std::string> kLogFormat{{.flag = "logging-format",
                                           .key = "logging.format",
                                           .preset = "text",
                                           .help = "The format of the log, which goes to stderr.",
                                           .choices = "text,json"}};
constexpr Setting<int> kVerbosity{{.flag = "v",
                                   .key = "logging.verbosity",
                                   .preset = "0",
                                   .help = "How much detail to log.",
                                   .min = 0}};
constexpr Setting<List> kVmodule{
    {.flag = "vmodule",
     .key = "logging.vmodule",
     .help = "The verbosity of single source files, each as `PATTERN=N`: `reflector=4`."}};

// Flags outside the table whose values we look at all the same.
constexpr Setting<List> kFeatureGates{{.flag = "feature-gates"}};
constexpr Setting<bool> kMigration{{.flag = "enable-leader-migration", .preset = "false"}};
constexpr Setting<std::string> kMigrationConfig{{.flag = "leader-migration-config"}};
// The node lifecycle controller's, which has its default.
constexpr Setting<double> kZoneThreshold{{.flag = "unhealthy-zone-threshold", .preset = "0"}};

struct Gate {
  std::string_view name;
  std::string_view flag;
};
constexpr auto kGates =
    std::to_array<Gate>({{"PreferSameTrafficDistribution", "prefer-same-traffic-distribution"}});

bool IsGiven(const std::vector<Assignment>& flags, const AnySetting& setting) {
  return std::ranges::any_of(
      flags, [&](const Assignment& given) { return given.setting.row.flag == setting.row.flag; });
}

bool Has(const settings::Table& table, std::string_view flag) {
  return std::ranges::any_of(table, [&](const AnySetting& each) { return each.row.flag == flag; });
}

void AddNew(settings::Table& table, const settings::Table& more) {
  for (const AnySetting& setting : more) {
    if (!Has(table, setting.row.flag)) table.push_back(setting);
  }
}

std::string Help(const std::vector<controller::Definition>& registry,
                 const settings::Table& table) {
  std::string text =
      "skiff runs controllers of Kubernetes' kube-controller-manager.\n\n"
      "Usage: skiff [FLAG]...\n"
      "       skiff explain TYPE/NAME   (why is it stuck? See skiff help explain)\n"
      "       skiff explain -A          (all that is stuck)\n"
      "       skiff preflight           (is the switch safe? See skiff help preflight)\n"
      "       skiff version | help | completion bash | completion zsh\n\n"
      "Controllers:\n";
  std::string others;
  for (const auto& definition : registry) {
    (IsInStar(definition.name, Mode::kBesideReference) ? text : others) +=
        StrCat("  ", definition.name,
               definition.alias.empty() ? "" : StrCat(" (", definition.alias, ")"), '\n');
  }
  if (!others.empty()) text += "\nOnly with --standalone, or by name:\n" + others;
  return StrCat(text, "\nFlags:\n", settings::DescribeFlags(table),
                "\nThe other flags and controller names of kube-controller-manager ",
                kReferenceVersion, " are\naccepted with a warning, and have no effect.\n");
}

// The reference's --version is a boolean that also takes "raw", or a version to pose as.
std::vector<std::string> WithPlainVersionFlag(std::span<const std::string> arguments,
                                              std::vector<std::string>& warnings) {
  std::vector<std::string> plain(std::from_range, arguments);
  for (std::string& argument : plain) {
    if (argument == "--version=raw") argument = "--version";
    if (argument.starts_with("--version=v")) {
      warnings.emplace_back("--version=VERSION has no effect here");
      argument = "--version=false";
    }
  }
  return plain;
}

// Fills in what no flag has set.
Status ApplyConfigFile(const std::vector<Assignment>& flags, Options& options) {
  const std::string path = options.values.Get(kConfig).text;
  if (path.empty()) return {};
  const Result<std::string> text = ReadFile(path);
  if (!text) return text.error().In("--config");
  const auto assignments = settings::ParseConfig(options.table, *text, path);
  if (!assignments) return assignments.error();
  for (const auto& [setting, value, origin] : *assignments) {
    if (IsGiven(flags, setting)) continue;
    options.values.SetAny(setting, value);
    options.origins[StrCat("--", setting.row.flag)] = origin;
  }
  return {};
}

// Turns each gate that stands for a setting into that flag, and returns the others.
Result<List> ApplyFeatureGates(std::vector<Assignment>& flags, ReferenceSetup& reference,
                               Options& options) {
  List others;
  std::map<std::string_view, settings::Value> by_flag;
  for (const std::string& gate : options.values.Get(kFeatureGates)) {
    if (gate.empty()) continue;
    const std::vector<std::string_view> sides = Split(gate, '=');
    const auto on = settings::ParseValue(Setting<bool>{}, Trim(sides.back()));
    if (sides.size() != 2 || !on) {
      return Invalid(StrCat("--feature-gates: \"", gate, "\" must be NAME=true or NAME=false"));
    }
    const std::string_view name = Trim(sides[0].substr(sides[0].starts_with("kube:") ? 5 : 0));
    reference.gates[std::string(name)] = std::get<bool>(*on);
    const auto* const known = std::ranges::find(kGates, name, &Gate::name);
    if (known == kGates.end()) {
      others.push_back(gate);
    } else {
      by_flag[known->flag] = *on;
    }
  }
  for (const AnySetting& setting : options.table) {
    if (!by_flag.contains(setting.row.flag) || IsGiven(flags, setting)) continue;
    options.values.SetAny(setting, by_flag[setting.row.flag]);
    flags.push_back({.setting = setting, .value = by_flag[setting.row.flag]});
  }
  return others;
}

Status NoteFlagsWithoutEffect(const std::vector<Assignment>& flags, const List& gates,
                              Options& options) {
  if (options.values.Get(kMigration) && !options.values.Get(kMigrationConfig).empty()) {
    return Invalid(
        "--leader-migration-config is not supported: skiff would run a migrating controller "
        "without its migration lock");
  }
  std::vector<std::string> unused;
  for (const Assignment& given : flags) {
    const std::string_view flag = given.setting.row.flag;
    if (!Has(options.table, flag) && flag != kFeatureGates.row.flag) {
      unused.push_back(StrCat("--", flag));
    }
  }
  if (!gates.empty()) unused.push_back(StrCat("--feature-gates=", Join(gates, ",")));
  if (!unused.empty()) {
    options.warnings.push_back(StrCat("these flags have no effect here: ", Join(unused, " ")));
  }
  return {};
}

// The defaults that follow from the program's name, and from running alone.
void ApplyMode(std::string_view program, const std::vector<Assignment>& flags, Options& options) {
  const auto is_set = [&](const AnySetting& setting) {
    return IsGiven(flags, setting) || options.origins.contains(StrCat("--", setting.row.flag));
  };
  if (program.substr(program.rfind('/') + 1) == kReferenceName && !is_set(kStandalone)) {
    options.values.Set(kStandalone, true);
  }
  if (options.values.Get(kEnvtest)) ApplyEnvtest(options.table, is_set, options.values);
  options.standalone = options.values.Get(kStandalone);
  options.dry_run = options.values.Get(kDryRun);
  if (options.standalone && !is_set(leaderelection::kLeaseName)) {
    options.values.Set(leaderelection::kLeaseName, std::string(kReferenceName));
  }
}

std::set<std::string_view> FlagsThatAreOn(const std::vector<Assignment>& flags) {
  std::set<std::string_view> on;
  for (const Assignment& given : flags) {
    if (given.value != given.setting.type) on.insert(given.setting.row.flag);
  }
  return on;
}

Status ReadElection(Options& options) {
  Result<leaderelection::Options> election = leaderelection::OptionsFrom(options.values);
  // A dry run does no work that could be done twice, and a Lease takes writes.
  if (!election || options.dry_run) return election.status();
  options.election = std::move(*election);
  const api::ObjectKey theirs{.ns = "kube-system", .name = kReferenceName};
  if (options.standalone && options.election.lease != theirs) options.rival_lease = theirs;
  if (!options.standalone && options.election.lease.name == theirs.name) {
    options.Warn(StrCat("the Lease ", options.election.lease.ToString(),
                        " has kube-controller-manager's name: while skiff holds it, none of that "
                        "program's other controllers run. To run beside it, give skiff another "
                        "--leader-elect-resource-name"));
  }
  return {};
}

// It is valid, as it is for the reference, but hardly meant.
void WarnOfAPercentage(Options& options) {
  if (const double share = options.values.Get(kZoneThreshold); share > 1) {
    options.Warn(StrCat("--unhealthy-zone-threshold is ", share,
                        ", but it is a share, such as 0.55: above 1, evictions are never slowed in "
                        "a zone that is partly down"));
  }
}

// Drops the URL's user and password at once, so that nothing can print them later.
Status ReadMaster(Options& options) {
  std::string url = options.values.Get(kMaster);
  if (const size_t at = url.rfind('@'); at != std::string::npos) {
    const size_t scheme_end = url.find("://");
    const size_t start = scheme_end < at ? scheme_end + 3 : 0;
    if (url.find_first_of("/?#", start) < at) {
      return Invalid("--master: must hold no password, and an @ in its path only as %40");
    }
    url.erase(start, at + 1 - start);
    options.warnings.emplace_back("the user and password in the master's URL are not used");
  }
  if (url.find_first_of("?#") != std::string::npos) {
    return Invalid("--master: must be a URL without a query");
  }
  options.values.Set(kMaster, url);
  options.master = std::move(url);
  return {};
}

Status ReadConnection(Options& options) {
  const settings::Values& values = options.values;
  options.kubeconfig = values.Get(kKubeconfig).text;
  options.client = {.qps = values.Get(kQps),
                    .burst = std::max(values.Get(kBurst), 1),
                    .protobuf = values.Get(kContentType) == kProtobuf};
  if (options.client.qps > 0 && values.Get(kBurst) < 1) {
    return Invalid("--kube-api-burst: must be at least 1 while --kube-api-qps is positive");
  }
  return ReadMaster(options);
}

Result<LogOptions> ReadLogging(const settings::Values& values) {
  const List vmodule = values.Get(kVmodule);
  for (const std::string& rule : vmodule) {
    const std::vector<std::string_view> sides = Split(rule, '=');
    if (sides.size() != 2 || sides[0].empty() || ParseNumber<int>(sides[1]).value_or(-1) < 0) {
      return Invalid(StrCat("--vmodule: \"", rule, "\" must be PATTERN=N"));
    }
  }
  return LogOptions{.json = values.Get(kLogFormat) == "json",
                    .verbosity = values.Get(kVerbosity),
                    .vmodule = Join(vmodule, ",")};
}

Status Interpret(const std::vector<controller::Definition>& registry,
                 const ReferenceSetup& reference, Options& options) {
  if (Status read = ReadControllers(registry, reference, options); !read.ok()) return read;
  if (Status read = ReadConnection(options); !read.ok()) return read;
  if (Status read = ReadElection(options); !read.ok()) return read;
  Result<server::Options> secure_port = server::OptionsFrom(options.values);
  if (!secure_port) return secure_port.error();

  // A token request is a write.
  options.use_service_accounts = !options.dry_run && options.values.Get(kUseServiceAccounts);
  options.secure_port = std::move(*secure_port);
  options.min_resync_period = options.values.Get(kMinResyncPeriod);
  options.feature_gates = reference.gates;
  WarnOfAPercentage(options);
  return {};
}

}  // namespace

settings::Table AllSettings(const std::vector<controller::Definition>& registry) {
  settings::Table table{kHelp,
                        kShowVersion,
                        kConfig,
                        kPrintConfig,
                        kStandalone,
                        kEnvtest,
                        kControllers,
                        kDryRun,
                        kUseServiceAccounts,
                        kMinResyncPeriod,
                        kKubeconfig,
                        kMaster,
                        kQps,
                        kBurst,
                        kContentType,
                        kLogFormat,
                        kVerbosity,
                        kVmodule};
  AddNew(table, leaderelection::Settings());
  AddNew(table, server::Settings());
  for (const auto& definition : registry) {
    if (definition.enabled) AddNew(table, {*definition.enabled});
    AddNew(table, definition.settings);
  }
  return table;
}

settings::Table FlagsWithoutEffect(const settings::Table& table) {
  settings::Table flags = ReferenceFlags();
  std::erase_if(flags, [&](const AnySetting& setting) { return Has(table, setting.row.flag); });
  return flags;
}

Status Options::Located(const Status& error) const {
  const std::string& message = error.message();
  std::string located;
  size_t done = 0;
  for (size_t at = message.find("--"); at != std::string::npos; at = message.find("--", done)) {
    const size_t end =
        std::min(message.find_first_not_of("abcdefghijklmnopqrstuvwxyz-", at), message.size());
    const std::string flag = message.substr(at, end - at);
    located += message.substr(done, at - done) + (origins.contains(flag) ? origins.at(flag) : flag);
    done = end;
  }
  return {error.fault(), located + message.substr(done)};
}

void Options::Warn(std::string text) {
  warnings.push_back(Located(Invalid(std::move(text))).message());
}

void Options::SetKubeconfigCa(std::string pem) {
  values.Set(controller::kKubeconfigCa, std::move(pem));
}

Result<Invocation> ReadCommandLine(const std::vector<controller::Definition>& registry,
                                   std::span<const std::string> arguments,
                                   const std::function<Status(const LogOptions&)>& start_logging,
                                   std::string_view program) {
  Options options{.table = AllSettings(registry)};
  LaterFlags later(registry);
  settings::Table accepted = later.Lenient(options.table);
  AddNew(accepted, ReferenceFlags());
  const std::vector<std::string> plain = WithPlainVersionFlag(arguments, options.warnings);
  auto flags = settings::ParseFlags(accepted, plain);
  if (!flags) return flags.error();
  later.Reread(accepted, plain, *flags);
  for (const Assignment& given : *flags) options.values.SetAny(given.setting, given.value);

  if (options.values.Get(kHelp)) return Invocation(Printout{Help(registry, options.table)});
  if (options.values.Get(kShowVersion)) {
    return Invocation(Printout{StrCat("skiff ", kVersion, '\n')});
  }
  ReferenceSetup reference{.flags = FlagsThatAreOn(*flags)};
  const Result<List> other_gates = ApplyFeatureGates(*flags, reference, options);
  if (!other_gates) return other_gates.error();
  if (Status noted = NoteFlagsWithoutEffect(*flags, *other_gates, options); !noted.ok())
    return noted;
  if (Status applied = ApplyConfigFile(*flags, options); !applied.ok()) return applied;
  ApplyMode(program, *flags, options);
  const Result<LogOptions> logging = ReadLogging(options.values);
  if (!logging) return options.Located(logging.error());
  if (Status started = start_logging(*logging); !started.ok()) return started;
  if (const Status valid = Interpret(registry, reference, options); !valid.ok()) {
    return options.Located(valid);
  }
  if (Status valid = later.Judge(options); !valid.ok()) return valid;
  if (options.values.Get(kPrintConfig)) {
    return Invocation(Printout{settings::PrintConfig(options.table, options.values)});
  }
  for (const auto& definition : options.controllers) {
    const Status checked =
        definition.check == nullptr ? Status() : definition.check(options.values);
    if (!checked.ok()) return options.Located(checked);
  }
  return Invocation(std::move(options));
}

}  // namespace skiff::manager
