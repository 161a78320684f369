#include <gtest/gtest.h>

#include "pkg/settings/config_file.h"
#include "pkg/settings/flags.h"
#include "pkg/settings/settings_test.h"

namespace skiff::settings {
namespace {

using Arguments = std::vector<std::string>;

constexpr Setting<CertificateList> kPairs{{.flag = "pairs", .key = "pairs"}};

Result<std::vector<Assignment>> FromFile(const std::string& list) {
  return ParseConfig({kPairs}, "apiVersion: skiff/v1alpha1\nkind: Configuration\npairs: " + list,
                     "/etc/a.yaml");
}

TEST(CertificateList, IsTheSameFromFlagsFromAFileAndOncePrinted) {
  const CertificateList wanted{{{"/etc/a.crt"}, {"/a.key"}},
                               {{"/b.crt"}, {"/b.key"}, {"*.b.test", "::1"}}};
  const Arguments flags{"--pairs=/etc/a.crt,/a.key",
                        "--pairs=", "--pairs=/b.crt, /b.key:*.b.test, ::1"};
  const Values values = ValuesOf(ParseFlags({kPairs}, flags).value());
  EXPECT_EQ(values.Get(kPairs), wanted);
  const auto file = FromFile(
      "[{certFile: a.crt, keyFile: /a.key}, "
      "{certFile: /b.crt, keyFile: /b.key, names: ['*.b.test', '::1']}]");
  EXPECT_EQ(ValuesOf(file.value()).Get(kPairs), wanted);
  const auto printed = ParseConfig({kPairs}, PrintConfig({kPairs}, values), "/other/a.yaml");
  EXPECT_EQ(ValuesOf(printed.value()).Get(kPairs), wanted);
}

TEST(CertificateList, RefusesHalfAPair) {
  for (const char* flag : {"--pairs=a", "--pairs=a,", "--pairs=a,b,c", "--pairs=a,b:"}) {
    EXPECT_TRUE(ParseFlags({kPairs}, Arguments{flag}).status().message().contains("must be like"))
        << flag;
  }
  for (const char* list :
       {"a", "[a]", "[{certFile: a}]", "[{certFile: a, keyFile: b, names: c}]"}) {
    EXPECT_TRUE(FromFile(list).status().message().contains("must be a list")) << list;
  }
  EXPECT_EQ(FromFile("[{certfile: a}]").status().message(),
            "/etc/a.yaml:3: pairs: unknown key certfile; did you mean certFile?");
}

}  // namespace
}  // namespace skiff::settings
