#include <malloc.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <string>
#include <vector>

#include "pkg/explain/command.h"
#include "pkg/manager/daemon.h"
#include "pkg/manager/version.h"

namespace {

// Each watch holds a connection, and a cluster may have thousands of resources.
void RaiseOpenFileLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

int main(int argc, char** argv) {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  unsetenv("GLIBC_TUNABLES");  // The launcher sets it for us, not for exec plugins.
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (skiff::explain::IsCommand(argv[0], arguments)) {
    return skiff::explain::RunCommand(arguments, skiff::manager::UserAgent("explain"));
  }
  RaiseOpenFileLimit();
  // With an arena for each of our many threads, what one frees is of no use to the others.
  mallopt(M_ARENA_MAX, 1);
  // Otherwise each TLS buffer that is allocated or freed first has all small free blocks merged.
  mallopt(M_MXFAST, 0);
  skiff::manager::RunDaemon(arguments);
}
