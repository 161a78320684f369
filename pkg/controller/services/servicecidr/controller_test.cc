#include "pkg/controller/services/servicecidr/controller.h"

#include <gtest/gtest.h>

namespace skiff::controller::servicecidr {
namespace {

api::Ptr<api::ServiceCidr> Range(SharedList<Symbol> cidrs, bool terminating = false) {
  auto range = std::make_shared<api::ServiceCidr>();
  range->cidrs = std::move(cidrs);
  if (terminating) range->meta.deletion_time = Time();
  return range;
}

TEST(Dependents, AreTheUsableAddressesThatNoStayingRangeOffers) {
  const auto leaving = Range({"10.0.0.0/24", "fd00::/120"}, true);
  const Dependents dependents(*leaving, {leaving, Range({"10.0.0.0/16"}, true),
                                         Range({"10.0.0.16/28"}), Range({"fd00::10/124"})});
  const std::vector<std::pair<std::string, bool>> cases{
      {"10.0.0.0", false}, {"10.0.0.1", true},  {"10.0.0.254", true}, {"10.0.0.255", false},
      {"10.0.1.1", false}, {"10.0.0.16", true}, {"10.0.0.17", false}, {"10.0.0.31", true},
      {"fd00::", false},   {"fd00::ff", true},  {"fd00::10", true},   {"fd00::1f", false},
      {"::a00:1", false},  {"nonsense", false},
  };
  for (const auto& [address, depends] : cases) {
    EXPECT_EQ(dependents.Include(address), depends) << address;
  }
}

}  // namespace
}  // namespace skiff::controller::servicecidr
