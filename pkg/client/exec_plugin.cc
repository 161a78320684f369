#include "pkg/client/exec_plugin.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "pkg/base/json_reader.h"
#include "pkg/base/strings.h"
#include "pkg/client/credentials.h"
#include "pkg/client/http_transport.h"

namespace skiff::client {
namespace {

std::string Describe(int error) { return std::generic_category().message(error); }

std::vector<char*> NullTerminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// A process that is killed, with any group that it leads, if it still runs at the end.
class Child {
 public:
  Child() = default;
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (output_ >= 0) close(output_);
    if (pid_ <= 0) return;
    kill(-pid_, SIGKILL);
    kill(pid_, SIGKILL);  // It may have left its group.
    waitpid(pid_, nullptr, 0);
  }

  // Returns an errno, or 0.
  int Start(std::vector<std::string> arguments, std::vector<std::string> environment,
            bool interactive) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return errno;
    output_ = ends[0];

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[1], STDOUT_FILENO);
    if (!interactive)
      posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

    // The daemon blocks SIGTERM and SIGINT and ignores SIGPIPE, which a child would inherit.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    // Only our own group may read the terminal.
    constexpr short kInOurGroup = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
    constexpr short kInItsOwnGroup = kInOurGroup | POSIX_SPAWN_SETPGROUP;
    posix_spawnattr_setflags(&attributes, interactive ? kInOurGroup : kInItsOwnGroup);

    pid_t pid = 0;
    const int error =
        posix_spawnp(&pid, arguments.front().c_str(), &files, &attributes,
                     NullTerminated(arguments).data(), NullTerminated(environment).data());
    if (error == 0) pid_ = pid;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    close(ends[1]);
    return error;
  }

  // All that it prints until it exits, though a process that it leaves behind may hold the pipe.
  Result<std::string> AwaitOutput(const Clock& clock, Instant deadline,
                                  const std::stop_token& stop) {
    std::string output;
    int ending = 0;
    for (bool drained = false; !drained;) {
      if (stop.stop_requested()) return Cancelled();
      if (clock.Now() >= deadline) {
        return Failed("did not finish within " + FormatDuration(kExecTimeLimit));
      }
      if (pid_ > 0 && waitpid(pid_, &ending, WNOHANG) != 0) pid_ = 0;
      drained = !ReadSome(output) && pid_ == 0;
      if (output.size() > kMaxExecOutputBytes) {
        return Failed(StrCat("printed more than ", kMaxExecOutputBytes >> 20U, " MiB"));
      }
    }
    if (WIFSIGNALED(ending)) return Failed(StrCat("was ended by signal ", WTERMSIG(ending)));
    if (WEXITSTATUS(ending) != 0) return Failed(StrCat("exited with code ", WEXITSTATUS(ending)));
    return output;
  }

 private:
  // Waits for a moment at most, and tells whether anything came.
  bool ReadSome(std::string& output) {
    constexpr int kMomentMilliseconds = 10;
    pollfd readable{.fd = output_, .events = POLLIN};
    if (poll(&readable, 1, pid_ > 0 ? kMomentMilliseconds : 0) <= 0) return false;
    std::array<char, 4096> block{};
    const ssize_t count = read(output_, block.data(), block.size());
    if (count <= 0) {
      close(std::exchange(output_, -1));
      return false;
    }
    output.append(block.data(), static_cast<size_t>(count));
    return true;
  }

  pid_t pid_ = 0;
  int output_ = -1;
};

std::vector<std::string> EnvironmentOf(const ExecPlugin& plugin) {
  Json spec = Json::Object({{"interactive", plugin.interactive}});
  if (plugin.cluster) spec.Set("cluster", *plugin.cluster);
  Environment environment = plugin.environment;
  environment["KUBERNETES_EXEC_INFO"] =
      Json::Object({{"apiVersion", plugin.api_version}, {"kind", "ExecCredential"}, {"spec", spec}})
          .text();
  std::vector<std::string> assignments;
  assignments.reserve(environment.size());
  for (const auto& [name, value] : environment) assignments.push_back(StrCat(name, '=', value));
  return assignments;
}

Result<Grant> ReadGrant(std::string_view output, std::string_view api_version, Time now) {
  const Result<JsonDocument> document = JsonDocument::Parse(output);
  if (!document || (*document)["kind"].String() != "ExecCredential" ||
      (*document)["apiVersion"].String() != api_version) {
    return Malformed(StrCat("printed no ExecCredential of ", api_version, " in JSON"));
  }
  const JsonView status = (*document)["status"];
  Grant grant{
      .credential = {.certificate_pem = std::string(status["clientCertificateData"].String()),
                     .key_pem = std::string(status["clientKeyData"].String())}};
  if (grant.credential.certificate_pem.empty() != grant.credential.key_pem.empty()) {
    return Malformed("printed only one of clientCertificateData and clientKeyData");
  }
  if (Status usable = CheckClientCertificate(grant.credential); !usable.ok()) return usable;
  if (!status["token"].String().empty()) {
    Result<std::string> token = CleanToken(status["token"].String());
    if (!token) return token.error();
    grant.credential.token = std::move(*token);
  }
  if (grant.credential == Credential()) return Malformed("printed no token and no certificate");
  if (const JsonView stamp = status["expirationTimestamp"]; !stamp.IsNull()) {
    const std::optional<Time> expiry = ParseTime(stamp.String());
    if (!expiry) return Malformed("printed an expirationTimestamp that is not RFC 3339");
    grant.valid_for = FromSeconds(std::chrono::duration<double>(*expiry - now).count());
    grant.renew_after = grant.valid_for;
  }
  return grant;
}

Result<Grant> Run(const ExecPlugin& plugin, const Clock& clock, const std::stop_token& stop) {
  std::vector<std::string> arguments = plugin.args;
  arguments.insert(arguments.begin(), plugin.command);
  const Instant deadline = plugin.interactive ? Instant::max() : clock.Now() + kExecTimeLimit;
  Child child;
  if (const int error =
          child.Start(std::move(arguments), EnvironmentOf(plugin), plugin.interactive);
      error != 0) {
    const bool hint = error == ENOENT && !plugin.install_hint.empty();
    return Failed(StrCat(Describe(error), hint ? StrCat(": ", Trim(plugin.install_hint)) : ""));
  }
  const Result<std::string> output = child.AwaitOutput(clock, deadline, stop);
  if (!output) return output.error();
  return ReadGrant(*output, plugin.api_version, clock.WallNow());
}

}  // namespace

std::shared_ptr<CredentialSource> ExecCredentials(ExecPlugin plugin, Clock& clock) {
  return RenewingCredentials(
      [plugin = std::move(plugin), &clock](const std::stop_token& stop) -> Result<Grant> {
        Result<Grant> grant = Run(plugin, clock, stop);
        if (!grant) return grant.error().In("exec plugin " + plugin.command);
        return grant;
      },
      clock);
}

}  // namespace skiff::client
