#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "cmd/skiff/subcommands.h"
#include "pkg/manager/daemon.h"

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

// Over HTTP/1.1 each watch holds a connection, and a cluster may have thousands of resources.
void RaiseOpenFileLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// A dump would hold credentials. A limit of 1 also stops one that is piped to a program, as 0 does
// not.
void LimitCoreDumps() {
  rlimit limit{};
  if (getrlimit(RLIMIT_CORE, &limit) != 0) return;
  limit.rlim_cur = 1;
  setrlimit(RLIMIT_CORE, &limit);
}

void TuneAllocator() {
  // With an arena for each thread, what one frees is of no use to the others.
  mallopt(M_ARENA_MAX, 1);
  // Otherwise each TLS buffer that is allocated or freed first has all small free blocks merged.
  mallopt(M_MXFAST, 0);
}

// A thread that is woken then waits for its turn on a busy core, and finds more to do when it gets
// it. Its share of the core stays the same.
void WakeWithoutPreempting() {
  const sched_param no_priority{};
  if (sched_getscheduler(0) == SCHED_OTHER) sched_setscheduler(0, SCHED_BATCH, &no_priority);
}

}  // namespace

int main(int argc, char** argv) {
  if (!FillStandardDescriptors()) {
    std::perror("skiff: stdin, stdout or stderr is closed, and /dev/null cannot take its place");
    return EXIT_FAILURE;
  }
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  RaiseOpenFileLimit();
  LimitCoreDumps();
  TuneAllocator();
  WakeWithoutPreempting();
  std::vector<std::string> arguments(argv + 1, argv + argc);
  if (const std::optional<int> code = skiff::RunSubcommand(argv[0], arguments)) return *code;
  skiff::manager::RunDaemon(argv[0], arguments);
}
