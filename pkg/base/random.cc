#include "pkg/base/random.h"

#include <random>
#include <string_view>

namespace skiff {

Duration Stretch(Duration base, double factor) {
  thread_local std::minstd_rand source(std::random_device{}());
  return FromSeconds(ToSeconds(base) * std::uniform_real_distribution(1.0, factor)(source));
}

std::string NewUuid() {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::random_device source;
  std::string uuid = "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx";
  for (char& place : uuid) {
    if (place == 'x') place = kHex[source() % 16];
    if (place == 'y') place = kHex[8 + (source() % 4)];
  }
  return uuid;
}

}  // namespace skiff
