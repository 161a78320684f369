#include "pkg/manager/daemon.h"

#include <glog/logging.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <system_error>

#include "pkg/base/memory.h"
#include "pkg/base/strings.h"
#include "pkg/client/kubeconfig.h"
#include "pkg/manager/manager.h"
#include "pkg/manager/registry.h"
#include "pkg/manager/server_version.h"
#include "pkg/manager/version.h"
#include "pkg/metrics/process.h"
#include "pkg/server/secure_port.h"

// Every way out is _Exit: freeing the caches takes time, and a thread may hang in a request.
namespace skiff::manager {
namespace {

constexpr Duration kLongestShutdown = 4500ms;
constexpr Duration kLastFlush = 200ms;
constexpr Duration kTrimPeriod = 5s;

constexpr metrics::Family kDroppedLines{"skiff_log_lines_dropped_total",
                                        "Log lines that stderr did not take in time."};

[[noreturn]] void Exit(int code) {
  FlushLog();
  std::_Exit(code);
}

// Turns one of `signals` into a stop, and ends the process if that takes too long.
[[noreturn]] void KeepHouse(const sigset_t& signals, const std::stop_source& stop) {
  const timespec period{.tv_sec = kTrimPeriod / 1s};
  // Relists, handshakes and bursts of work free memory in the middle of the heap.
  while (sigtimedwait(&signals, nullptr, &period) < 0) TrimHeap();
  stop.request_stop();
  SystemClock().Sleep(kLongestShutdown, {});
  FlushLog(kLastFlush);
  std::_Exit(EXIT_SUCCESS);
}

Result<std::jthread> StartHousekeeping(const std::stop_source& stop) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  try {
    return std::jthread([signals, stop] { KeepHouse(signals, stop); });
  } catch (const std::system_error& error) {
    return Failed(StrCat("cannot start a thread: ", error.what()));
  }
}

void LogStart(const Options& options) {
  LOG(INFO) << "skiff " << kVersion;
  for (const std::string& warning : options.warnings) LOG(WARNING) << warning;
  std::vector<std::string_view> names;
  names.reserve(options.controllers.size());
  for (const auto& definition : options.controllers) names.push_back(definition.name);
  LOG(INFO) << "controllers that run here: " << (names.empty() ? "none" : Join(names, ", "));
  LOG_IF(INFO, options.standalone) << "standalone: in place of kube-controller-manager";
  LOG_IF(INFO, !options.standalone)
      << "kube-controller-manager's other controllers do not run here. Beside one, switch "
         "off there those that run here";
  if (options.dry_run) LOG(INFO) << "this is a dry run, which logs each write and sends none";
}

template <class T>
T ValueOrExit(const Options& options, Result<T> result) {
  if (result) return std::move(*result);
  LOG(ERROR) << options.Located(result.error()).message();
  Exit(EXIT_FAILURE);
}

[[noreturn]] void Serve(Options options) {
  const std::stop_source stop;
  const std::jthread housekeeping = ValueOrExit(options, StartHousekeeping(stop));
  LogStart(options);

  Clock& clock = SystemClock();
  metrics::Registry metrics;
  const metrics::Subscription process = metrics::ReportProcess(metrics);
  const metrics::Subscription log = metrics.OnScrape([](metrics::Scrape& scrape) {
    scrape.AddCounter(kDroppedLines, {}, static_cast<double>(DroppedLogLines()));
  });
  Cluster cluster{ValueOrExit(
      options,
      client::LoadConfig({.kubeconfig = options.kubeconfig, .master = options.master}, clock))};
  LOG(INFO) << "the API server is " << cluster.config.server.HostAndPort();
  options.SetKubeconfigCa(cluster.config.ca_pem);
  Clients version_clients(cluster, options.client, clock, metrics);
  const auto manager =
      ValueOrExit(options, Manager::Create(options, std::move(cluster), clock, metrics));
  std::unique_ptr<server::SecurePort> port;
  if (options.secure_port.port != 0) {
    port = ValueOrExit(options, server::SecurePort::Open(options.secure_port, manager->Routes(),
                                                         UserAgent("secure-port"), clock, metrics));
  }
  client::Client& version_client =
      version_clients.Add(ValueOrExit(options, version_clients.AsManager("controller-discovery")));
  ThreadGroup version_check;
  // skiff works without it too.
  static_cast<void>(
      version_check.Start([&] { WarnOfUntestedServer(version_client, clock, stop.get_token()); }));
  const Manager::Ending ending = manager->Run(stop.get_token());
  Exit(ending == Manager::Ending::kStopped ? EXIT_SUCCESS : EXIT_FAILURE);
}

}  // namespace

void RunDaemon(std::string_view program, std::span<const std::string> arguments) {
  const Result<Invocation> invocation =
      ReadCommandLine(Registry(), arguments, StartLogging, program);
  if (!invocation) {
    FlushLog();
    std::cerr << "skiff: " << EscapeControls(invocation.error().message()) << '\n';
    std::_Exit(EXIT_FAILURE);
  }
  if (const auto* printout = std::get_if<Printout>(&*invocation)) {
    FlushLog();
    if (std::cout << printout->text << std::flush) std::_Exit(EXIT_SUCCESS);
    std::cerr << "skiff: cannot write to stdout\n";
    std::_Exit(EXIT_FAILURE);
  }
  Serve(std::get<Options>(*invocation));
}

}  // namespace skiff::manager
