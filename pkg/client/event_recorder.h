#pragma once

#include <string>
#include <string_view>

#include "pkg/api/meta.h"

namespace skiff::client {

inline constexpr std::string_view kNormal = "Normal";
inline constexpr std::string_view kWarning = "Warning";

struct Event {
  api::ObjectReference object;
  std::string_view type;  // This and `reason` are constants.
  std::string_view reason;
  std::string message;
};

// Thread-safe.
class EventRecorder {
 public:
  virtual ~EventRecorder() = default;

  // Never blocks, and may drop the Event.
  virtual void Record(Event event) = 0;
};

}  // namespace skiff::client
