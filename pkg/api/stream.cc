#include "pkg/api/stream.h"

#include <algorithm>
#include <optional>
#include <string>

#include "pkg/api/json_splitter.h"
#include "pkg/api/protobuf.h"
#include "pkg/base/json_reader.h"
#include "pkg/base/strings.h"

namespace skiff::api {
namespace {

// Keeps the start of a piece until its end arrives.
class Pending {
 public:
  // `take` removes whole pieces from the front of what it is given, and refuses one too large.
  Status Feed(std::string_view bytes, const auto& take) {
    while (!kept_.empty() && !bytes.empty()) {
      // Only about as much is copied as ends the piece.
      const std::string_view added = bytes.substr(0, std::max(kept_.size(), kLeastCopy));
      std::string_view rest = kept_.append(added);
      if (Status status = take(rest); !status.ok()) return status;
      const bool ended = rest.size() <= added.size();
      bytes.remove_prefix(added.size() - (ended ? rest.size() : 0));
      kept_.erase(0, kept_.size() - (ended ? 0 : rest.size()));
    }
    if (!kept_.empty()) return {};
    if (Status status = take(bytes); !status.ok()) return status;
    // A new string, so that an idle watch does not keep the room of its largest object.
    std::string(bytes).swap(kept_);
    return {};
  }

  bool empty() const { return kept_.empty(); }

 private:
  static constexpr size_t kLeastCopy = 4096;

  std::string kept_;
};

// The magic, and an envelope of {1 type, 2 {1 metadata, 2 item, 2 item, …}}.
class ProtobufList final : public ListSplitter {
 public:
  explicit ProtobufList(PieceHandler on_item) : on_item_(std::move(on_item)) {}

  Status Feed(std::string_view bytes) override {
    return pending_.Feed(bytes, [this](std::string_view& rest) { return Take(rest); });
  }

  Result<ListMeta> Finish() override {
    if (!pending_.empty() || list_left_ != 0) return Malformed("the list is cut short");
    return DecodeListMeta({.format = Format::kProtobuf, .bytes = metadata_}, type_);
  }

 private:
  static Status Bad() { return Malformed("cannot decode the protobuf list"); }

  Status Take(std::string_view& rest) {
    if (!past_magic_) {
      if (rest.size() < protobuf::kMagic.size()) return {};
      if (!rest.starts_with(protobuf::kMagic)) return Bad();
      rest.remove_prefix(protobuf::kMagic.size());
      past_magic_ = true;
    }
    while (true) {
      std::string_view after = rest;
      protobuf::Field field;
      if (!protobuf::TakeHead(after, field))
        return rest.size() < protobuf::kMaxHeadBytes ? Status() : Bad();
      if (field.number <= 2 && field.type != protobuf::WireType::kBytes) return Bad();
      if (!list_left_ && field.number == 2) {
        list_left_ = field.value;
      } else {
        if (field.value > kMaxObjectBytes && field.type == protobuf::WireType::kBytes)
          return TooLarge();
        after = rest;
        if (!protobuf::TakeField(after, field)) return {};
        if (Status status = Use(field, rest.substr(0, rest.size() - after.size())); !status.ok()) {
          return status;
        }
      }
      rest = after;
    }
  }

  Status Use(const protobuf::Field& field, std::string_view whole) {
    if (list_left_.value_or(0) == 0) {
      if (field.number == 1) type_ = field.bytes;
      return field.number == 2 ? Bad() : Status();
    }
    if (whole.size() > list_left_.value_or(0)) return Bad();
    list_left_ = list_left_.value_or(0) - whole.size();
    if (field.number == 1) metadata_ = whole;
    return field.number == 2 ? on_item_({.format = Format::kProtobuf, .bytes = field.bytes})
                             : Status();
  }

  PieceHandler on_item_;
  Pending pending_;
  bool past_magic_ = false;
  std::optional<std::uint64_t> list_left_;  // Set once the envelope's second field has begun.
  std::string type_;
  std::string metadata_;
};

// The objects in the array "items" are cut out, and what remains is parsed at the end.
class JsonList final : public ListSplitter {
 public:
  explicit JsonList(PieceHandler on_item) : on_item_(std::move(on_item)) {}

  Status Feed(std::string_view bytes) override {
    for (const char byte : bytes) {
      const bool structural = scanner_.Step(byte);
      if (!in_items_) {
        in_items_ = structural && byte == '[' && scanner_.depth() == 2 && FollowsItemsKey();
        remainder_ += byte;
      } else if (structural && (scanner_.depth() < 2 || (scanner_.depth() == 2 && byte == ','))) {
        if (Status status = EndItem(byte); !status.ok()) return status;
      } else {
        item_ += byte;
      }
      if (std::max(item_.size(), remainder_.size()) > kMaxObjectBytes) return TooLarge();
    }
    return {};
  }

  Result<ListMeta> Finish() override {
    const std::string_view items = FindMember(remainder_, "items");
    if (items != "[]" && items != "null" && !OmitsEmptyItems()) {
      return Malformed("the list is cut short, or has no items");
    }
    return DecodeListMeta({.format = Format::kJson, .bytes = remainder_}, {});
  }

 private:
  // Some aggregated APIs leave out an empty "items". Any other member might hold the objects.
  bool OmitsEmptyItems() const {
    const Result<JsonDocument> list = JsonDocument::Parse(remainder_);
    return list && (*list)["metadata"].IsObject() &&
           std::ranges::all_of(list->root().Members(), [](const auto& member) {
             return member.first == "kind" || member.first == "apiVersion" ||
                    member.first == "metadata";
           });
  }

  bool FollowsItemsKey() const {
    // Not Trim, which would pass over the same leading space for each bracket.
    const auto trim_end = [](std::string_view text) {
      return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
    };
    const std::string_view before = trim_end(remainder_);
    const std::string_view key = trim_end(before.substr(0, before.size() - 1));
    return before.ends_with(':') && key.ends_with(R"("items")") && !key.ends_with(R"(\"items")");
  }

  Status EndItem(char byte) {
    in_items_ = byte == ',';
    if (!in_items_) remainder_ += byte;
    const bool no_items = !in_items_ && !any_item_ && Trim(item_).empty();
    any_item_ = true;
    Status status = no_items ? Status() : on_item_({.format = Format::kJson, .bytes = item_});
    item_.clear();
    return status;
  }

  PieceHandler on_item_;
  JsonScanner scanner_;
  bool in_items_ = false;
  bool any_item_ = false;
  std::string item_;
  std::string remainder_;
};

// Each frame follows its length, in four big-endian bytes.
class ProtobufWatch final : public WatchSplitter {
 public:
  explicit ProtobufWatch(PieceHandler on_frame) : on_frame_(std::move(on_frame)) {}

  Status Feed(std::string_view bytes) override {
    return pending_.Feed(bytes, [this](std::string_view& rest) { return Take(rest); });
  }

 private:
  Status Take(std::string_view& rest) {
    constexpr size_t kHead = 4;
    while (rest.size() >= kHead) {
      size_t length = 0;
      for (const char byte : rest.substr(0, kHead))
        length = (length << 8U) | static_cast<unsigned char>(byte);
      if (length > kMaxObjectBytes) return TooLarge();
      if (rest.size() < kHead + length) break;
      Status status = on_frame_({.format = Format::kProtobuf, .bytes = rest.substr(kHead, length)});
      if (!status.ok()) return status;
      rest.remove_prefix(kHead + length);
    }
    return {};
  }

  PieceHandler on_frame_;
  Pending pending_;
};

// Each frame is a line.
class JsonWatch final : public WatchSplitter {
 public:
  explicit JsonWatch(PieceHandler on_frame) : on_frame_(std::move(on_frame)) {}

  Status Feed(std::string_view bytes) override {
    const bool ends_a_line = bytes.contains('\n');
    return pending_.Feed(bytes, [&](std::string_view& rest) {
      const Status status = ends_a_line ? Take(rest) : Status();
      return status.ok() && rest.size() > kMaxObjectBytes ? TooLarge() : status;
    });
  }

 private:
  Status Take(std::string_view& rest) {
    for (size_t end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
      if (end > kMaxObjectBytes) return TooLarge();
      if (const std::string_view line = Trim(rest.substr(0, end)); !line.empty()) {
        if (Status status = on_frame_({.format = Format::kJson, .bytes = line}); !status.ok())
          return status;
      }
      rest.remove_prefix(end + 1);
    }
    return {};
  }

  PieceHandler on_frame_;
  Pending pending_;
};

}  // namespace

std::unique_ptr<ListSplitter> ListSplitter::For(Format format, PieceHandler on_item) {
  if (format == Format::kJson) return std::make_unique<JsonList>(std::move(on_item));
  return std::make_unique<ProtobufList>(std::move(on_item));
}

std::unique_ptr<WatchSplitter> WatchSplitter::For(Format format, PieceHandler on_frame) {
  if (format == Format::kJson) return std::make_unique<JsonWatch>(std::move(on_frame));
  return std::make_unique<ProtobufWatch>(std::move(on_frame));
}

}  // namespace skiff::api
