#pragma once

// Cuts the bytes of a list or a watch into objects as they arrive, holding at most one of them.
// Where the bytes are split makes no difference.

#include <functional>
#include <memory>
#include <string_view>

#include "pkg/api/body.h"

namespace skiff::api {

// An error ends the stream. The bytes are valid during the call.
using PieceHandler = std::function<Status(Encoded)>;

class ListSplitter {
 public:
  static std::unique_ptr<ListSplitter> For(Format format, PieceHandler on_item);
  virtual ~ListSplitter() = default;

  virtual Status Feed(std::string_view bytes) = 0;
  // Fails unless a whole list has arrived.
  virtual Result<ListMeta> Finish() = 0;
};

// A frame that the end of the stream cuts short is never handed on.
class WatchSplitter {
 public:
  static std::unique_ptr<WatchSplitter> For(Format format, PieceHandler on_frame);
  virtual ~WatchSplitter() = default;

  virtual Status Feed(std::string_view bytes) = 0;
};

}  // namespace skiff::api
