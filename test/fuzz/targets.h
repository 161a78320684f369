#pragma once

#include <cstdlib>
#include <iostream>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace skiff::fuzz {

struct Target {
  std::string_view name;
  // Takes any bytes, and ends the process where a property does not hold.
  void (*check)(std::string_view input);
  std::vector<std::string> (*seeds)();
};

extern const Target kProtobuf;
extern const Target kJson;
extern const Target kValues;
extern const Target kQuantities;
extern const Target kSelectors;
extern const Target kCsr;
extern const Target kSchedules;
extern const Target kQueries;

// An input of kProtobuf or kJson that makes up an object by `rolls`, for each type that is decoded.
std::vector<std::string> TwinInputs(std::string_view rolls);

inline std::vector<Target> AllTargets() {
  return {kProtobuf, kJson, kValues, kQuantities, kSelectors, kQueries, kSchedules, kCsr};
}

inline void Require(bool holds, std::string_view property) {
  if (holds) return;
  std::cerr << "does not hold: " << property << '\n';
  std::abort();
}

inline std::string RandomBytes(std::mt19937& random, size_t count) {
  std::string bytes(count, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

}  // namespace skiff::fuzz
