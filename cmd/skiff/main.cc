#include <fcntl.h>
#include <malloc.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "cmd/skiff/tunables.h"
#include "pkg/explain/command.h"
#include "pkg/manager/daemon.h"
#include "pkg/manager/version.h"

namespace {

// A closed standard descriptor would go to the next file or connection, and our output with it.
bool FillStandardDescriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // Output to a closed stdout must go on failing; the log may vanish.
    const int mode = descriptor == STDERR_FILENO ? O_WRONLY : O_RDONLY;
    if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", mode) != descriptor) return false;
  }
  return true;
}

// Each watch holds a connection, and a cluster may have thousands of resources.
void RaiseOpenFileLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void TuneAllocator(char** argv) {
  // Not where the loader was run by hand, or would drop the variable for security.
  const bool can_restart = getauxval(AT_BASE) != 0 && getauxval(AT_SECURE) == 0;
  if (can_restart && getenv(skiff::kTunablesVariable) == nullptr) {
    setenv(skiff::kTunablesVariable, skiff::kTunables, /*replace=*/1);
    // The path that we were started by, which keeps the process's name.
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    execv(reinterpret_cast<const char*>(getauxval(AT_EXECFN)), argv);
  }
  unsetenv(skiff::kTunablesVariable);  // It is not meant for exec plugins.
  // With an arena for each of our many threads, what one frees is of no use to the others.
  mallopt(M_ARENA_MAX, 1);
  // Otherwise each TLS buffer that is allocated or freed first has all small free blocks merged.
  mallopt(M_MXFAST, 0);
}

}  // namespace

int main(int argc, char** argv) {
  if (!FillStandardDescriptors()) {
    std::perror("skiff: stdin, stdout or stderr is closed, and /dev/null cannot take its place");
    return EXIT_FAILURE;
  }
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  TuneAllocator(argv);
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (skiff::explain::IsCommand(argv[0], arguments)) {
    return skiff::explain::RunCommand(arguments, skiff::manager::UserAgent("explain"));
  }
  RaiseOpenFileLimit();
  skiff::manager::RunDaemon(arguments);
}
