#include "pkg/manager/log_writer.h"

#include <fcntl.h>
#include <glog/logging.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "pkg/base/strings.h"
#include "pkg/manager/logging.h"

namespace skiff::manager {
namespace {

struct FullPipe {
  explicit FullPipe(int flags) {
    CHECK_EQ(pipe2(ends.data(), O_NONBLOCK), 0);
    while (write(ends[1], "x", 1) == 1) ++filling;
    fcntl(ends[0], F_SETFL, 0);
    fcntl(ends[1], F_SETFL, flags);
  }
  ~FullPipe() {
    for (const int end : ends) close(end);
  }

  // Without what it was filled with.
  std::string ReadUntil(std::string_view ending) const {
    std::string text;
    for (char letter = 0; !text.ends_with(ending) && read(ends[0], &letter, 1) == 1;)
      text += letter;
    return text.substr(filling);
  }

  std::array<int, 2> ends{};
  size_t filling = 0;
};

std::string Gap(std::uint64_t count) { return StrCat("lost ", count, '\n'); }

TEST(LogWriter, KeepsTheNewestLinesForAReaderWhoComesBack) {
  for (const int flags : {0, O_NONBLOCK}) {
    const FullPipe pipe(flags);
    LogWriter writer(pipe.ends[1], 8, Gap);
    for (int number = 100; number < 200; ++number) writer.Add(StrCat(number, '\n'));
    ASSERT_TRUE(writer.Start());
    EXPECT_FALSE(writer.Flush(10ms));
    EXPECT_EQ(pipe.ReadUntil("199\n"), "lost 98\n198\n199\n");
    EXPECT_TRUE(writer.Flush(30s));
    EXPECT_EQ(writer.dropped(), 98U);
  }
}

TEST(LogWriter, CountsWhatTheDescriptorRefuses) {
  LogWriter writer(-1, 100, Gap);
  ASSERT_TRUE(writer.Start());
  writer.Add("a\n");
  writer.Add("b\n");
  EXPECT_TRUE(writer.Flush(30s));
  EXPECT_EQ(writer.dropped(), 2U);
}

void FailACheck() {
  CHECK(StartLogging({}).ok());
  for (int number = 0; number < 100; ++number) LOG(INFO) << "line " << number;
  CHECK_EQ(1, 2) << "the end";
}

TEST(LoggingDeathTest, AFailedCheckComesAfterEveryLineAndEndsTheProcessThoughNobodyReads) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(FailACheck(), "line 99\n.*the end");
  const FullPipe pipe(0);
  EXPECT_EXIT((dup2(pipe.ends[1], STDERR_FILENO), FailACheck()), testing::KilledBySignal(SIGABRT),
              "");
}

}  // namespace
}  // namespace skiff::manager
