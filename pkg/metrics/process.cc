#include "pkg/metrics/process.h"

#include <sys/resource.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>

#include "pkg/base/file.h"
#include "pkg/base/strings.h"

namespace skiff::metrics {
namespace {

constexpr Family kCpu{"process_cpu_seconds_total", "User and system CPU time spent, in seconds."};
constexpr Family kResident{"process_resident_memory_bytes", "Resident memory, in bytes."};
constexpr Family kVirtual{"process_virtual_memory_bytes", "Virtual memory, in bytes."};
constexpr Family kOpenFiles{"process_open_fds", "Open file descriptors."};
constexpr Family kMaxFiles{"process_max_fds", "The limit on open file descriptors."};
constexpr Family kStart{"process_start_time_seconds", "When the process started, in Unix time."};

double Seconds(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + (static_cast<double>(now.tv_nsec) / 1e9);
}

void ReportStat(Scrape& scrape, double boot_time) {
  const Result<std::string> stat = ReadFile("/proc/self/stat");
  if (!stat) return;
  // Field 2, the program's name, may hold spaces and brackets.
  const auto fields = Split(std::string_view(*stat).substr(stat->rfind(')')), ' ');
  const auto field = [&](size_t number) {
    return ParseNumber<double>(fields.at(number - 2)).value_or(0);
  };
  scrape.AddGauge(kStart, {}, boot_time + (field(22) / static_cast<double>(sysconf(_SC_CLK_TCK))));
  scrape.AddGauge(kVirtual, {}, field(23));
  scrape.AddGauge(kResident, {}, field(24) * static_cast<double>(sysconf(_SC_PAGESIZE)));
}

void ReportFiles(Scrape& scrape) {
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    scrape.AddGauge(kMaxFiles, {}, static_cast<double>(limit.rlim_cur));
  }
  std::error_code error;
  int count = -1;  // Not the one that reads the folder.
  for (std::filesystem::directory_iterator file("/proc/self/fd", error);
       file != std::default_sentinel; file.increment(error)) {
    ++count;
  }
  if (!error) scrape.AddGauge(kOpenFiles, {}, count);
}

}  // namespace

Subscription ReportProcess(Registry& registry) {
  // Taken once: a start time that wavers looks like a restart.
  const double boot_time = Seconds(CLOCK_REALTIME) - Seconds(CLOCK_BOOTTIME);
  return registry.OnScrape([boot_time](Scrape& scrape) {
    scrape.AddCounter(kCpu, {}, Seconds(CLOCK_PROCESS_CPUTIME_ID));
    ReportStat(scrape, boot_time);
    ReportFiles(scrape);
  });
}

}  // namespace skiff::metrics
