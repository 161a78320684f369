#pragma once

#include <cstddef>
#include <functional>

namespace skiff {

// Calls `action` with each number below `count`, on at most `width` threads (the caller's among
// them), and returns when all calls have.
void ForEachInParallel(size_t count, size_t width, const std::function<void(size_t)>& action);

}  // namespace skiff
