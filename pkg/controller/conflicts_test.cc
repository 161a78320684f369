#include "pkg/controller/conflicts.h"

#include <gtest/gtest.h>

namespace skiff::controller {
namespace {

TEST(RetryOnConflict, TriesAgainOnlyAfterAConflictAndOnlySoOften) {
  struct Case {
    std::vector<int> codes;  // 0 for success. All of them must be asked for.
    ConflictPolicy policy;
  };
  for (const Case& one : std::vector<Case>{
           {.codes = {0}},
           {.codes = {409, 409, 0}},
           {.codes = {409, 500}},
           {.codes = {404}},
           {.codes = {409, 409, 409, 409, 409}},
           {.codes = {409, 409}, .policy = {.attempts = 2}},
           {.codes = {404, 409}, .policy = {.outdated = &Status::IsNotFound}},
       }) {
    size_t made = 0;
    const auto attempt = [&](bool again) {
      EXPECT_EQ(again, made > 0);
      const int code = one.codes.at(made++);
      return code == 0 ? Status() : Status(ApiError{.code = code});
    };
    EXPECT_EQ(RetryOnConflict(attempt, one.policy).code(), one.codes.back());
    EXPECT_EQ(made, one.codes.size());
  }
}

}  // namespace
}  // namespace skiff::controller
