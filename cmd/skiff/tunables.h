#pragma once

namespace skiff {

// By default each of skiff's many threads hoards up to 240 KiB of freed blocks, so a leader grows
// for hours. glibc takes this limit only from the environment, as a program loads.
inline constexpr const char* kTunablesVariable = "GLIBC_TUNABLES";
inline constexpr const char* kTunables = "glibc.malloc.tcache_max=128";

}  // namespace skiff
