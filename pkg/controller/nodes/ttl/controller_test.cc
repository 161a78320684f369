#include "pkg/controller/nodes/ttl/controller.h"

#include <gtest/gtest.h>

namespace skiff::controller::ttl {
namespace {

TEST(PlanSeconds, StepsUpAboveABandAndDownBelowIt) {
  const std::vector<std::tuple<int, size_t, int>> cases{
      {0, 0, 0},      {0, 100, 0},     {0, 101, 15},     {15, 90, 15},    {15, 89, 0},
      {15, 500, 15},  {15, 501, 30},   {30, 450, 30},    {30, 449, 15},   {30, 1000, 30},
      {30, 1001, 60}, {60, 900, 60},   {60, 899, 30},    {60, 2000, 60},  {60, 2001, 300},
      {0, 1900, 60},  {0, 50000, 300}, {300, 1800, 300}, {300, 1799, 60}, {300, 0, 0},
  };
  for (const auto& [current, nodes, wanted] : cases) {
    EXPECT_EQ(PlanSeconds(current, nodes), wanted) << current << ' ' << nodes;
  }
}

}  // namespace
}  // namespace skiff::controller::ttl
