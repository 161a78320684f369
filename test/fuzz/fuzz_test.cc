// Runs the fuzz targets on seeded inputs. A property that does not hold ends the process.

#include <gtest/gtest.h>

#include "pkg/base/symbol.h"
#include "test/fuzz/targets.h"

namespace skiff::fuzz {
namespace {

// Changes, removes or repeats a few bytes, or ends the input there.
std::string Damaged(std::string input, std::mt19937& random) {
  const size_t at = random() % input.size();
  const size_t length = 1 + (random() % 8);
  switch (random() % 4) {
    case 0:
      return input.replace(at, 1, RandomBytes(random, 1));
    case 1:
      return input.erase(at, length);
    case 2:
      return input.insert(at, input.substr(random() % input.size(), length));
    default:
      return input.substr(0, at);
  }
}

TEST(Properties, HoldForEachSeedAndForDamagedCopies) {
  constexpr size_t kCopies = 1000;
  const size_t symbols = Symbol::Count();
  std::mt19937 random(1);
  for (const Target& target : AllTargets()) {
    const std::vector<std::string> seeds = target.seeds();
    ASSERT_FALSE(seeds.empty()) << target.name;
    for (const std::string& seed : seeds) target.check(seed);
    for (size_t i = 0; i < kCopies; ++i) target.check(Damaged(seeds[i % seeds.size()], random));
  }
  EXPECT_EQ(Symbol::Count(), symbols);
}

TEST(Properties, JsonAndProtobufOfEachTypeDecodeAlike) {
  std::mt19937 random(1);
  for (int round = 0; round < 60; ++round) {
    const std::vector<std::string> inputs = TwinInputs(RandomBytes(random, 1000));
    ASSERT_FALSE(inputs.empty());
    for (const std::string& input : inputs) (round % 2 == 0 ? kJson : kProtobuf).check(input);
  }
}

}  // namespace
}  // namespace skiff::fuzz
