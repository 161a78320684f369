#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "pkg/client/rest.h"
#include "pkg/controller/controller.h"
#include "pkg/leaderelection/options.h"
#include "pkg/manager/logging.h"
#include "pkg/server/options.h"
#include "pkg/settings/table.h"

namespace skiff::manager {

// Every setting that has an effect.
settings::Table AllSettings(const std::vector<controller::Definition>& registry);
// The flags of kube-controller-manager that `table` lacks.
settings::Table FlagsWithoutEffect(const settings::Table& table);

// What the daemon is to do, validated.
struct Options {
  // `error`, naming file, line and key in place of each flag whose value came from the config file.
  Status Located(const Status& error) const;
  // Adds a warning, located likewise.
  void Warn(std::string text);
  // The root CA, where no flag names one.
  void SetKubeconfigCa(std::string pem);

  settings::Table table;
  settings::Values values;
  std::map<std::string, std::string> origins;  // By flag, with its dashes.
  std::vector<std::string> warnings;           // To be logged at the start.

  bool standalone = false;
  std::vector<controller::Definition> controllers;         // Those that run.
  std::vector<std::string> lacking_controllers;            // Those that would, if skiff had them.
  std::map<std::string, bool, std::less<>> feature_gates;  // As given.
  std::string kubeconfig;
  std::string master;
  client::ClientOptions client;  // Rate limit and content type.
  bool use_service_accounts = false;
  bool dry_run = false;
  Duration min_resync_period{};
  leaderelection::Options election;
  // Where given, no controller runs while someone renews this Lease.
  std::optional<api::ObjectKey> rival_lease;
  server::Options secure_port;
};

// The answer to --help, --version or --print-config.
struct Printout {
  std::string text;
};
using Invocation = std::variant<Options, Printout>;

// Reads the flags, and the config file that they name. Only the controllers' checks open
// anything else. It calls `start_logging` once it knows how to log, before anything that may log.
// `program` is the name or path that the process was started under.
Result<Invocation> ReadCommandLine(const std::vector<controller::Definition>& registry,
                                   std::span<const std::string> arguments,
                                   const std::function<Status(const LogOptions&)>& start_logging,
                                   std::string_view program = "skiff");

}  // namespace skiff::manager
