#pragma once

#include <cstdint>

namespace skiff::api {

enum class EventType : std::uint8_t { kAdded, kModified, kDeleted, kBookmark, kError };

}  // namespace skiff::api
