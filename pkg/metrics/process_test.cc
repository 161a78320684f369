#include "pkg/metrics/process.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <ctime>

#include "pkg/base/strings.h"

namespace skiff::metrics {
namespace {

double Sample(const Registry& registry, const std::string& name) {
  const std::string text = registry.Render();
  for (const std::string_view line : Split(text, '\n')) {
    if (line.starts_with(name + ' ')) {
      return ParseNumber<double>(line.substr(name.size() + 1)).value_or(-1);
    }
  }
  return -1;
}

TEST(ReportProcess, DescribesThisProcess) {
  Registry registry;
  const Subscription subscription = ReportProcess(registry);
  EXPECT_GT(Sample(registry, "process_cpu_seconds_total"), 0);
  const double resident = Sample(registry, "process_resident_memory_bytes");
  EXPECT_GT(resident, 1e6);
  EXPECT_GT(Sample(registry, "process_virtual_memory_bytes"), resident);
  EXPECT_NEAR(Sample(registry, "process_start_time_seconds"),
              static_cast<double>(std::time(nullptr)), 600);

  const double open_files = Sample(registry, "process_open_fds");
  EXPECT_GT(Sample(registry, "process_max_fds"), open_files);
  const int another = dup(STDERR_FILENO);
  EXPECT_EQ(Sample(registry, "process_open_fds"), open_files + 1);
  close(another);
}

}  // namespace
}  // namespace skiff::metrics
