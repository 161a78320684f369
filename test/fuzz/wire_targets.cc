// The targets for what the API server sends. An input's first byte chooses the check, and its
// second the type.

#include <algorithm>
#include <optional>

#include "pkg/api/api_service.h"
#include "pkg/api/deployment.h"
#include "pkg/api/endpoints.h"
#include "pkg/api/lease.h"
#include "pkg/api/namespace.h"
#include "pkg/api/node.h"
#include "pkg/api/pod_wire.h"
#include "pkg/api/replica_set.h"
#include "pkg/api/service.h"
#include "pkg/api/stream.h"
#include "pkg/base/file.h"
#include "pkg/base/json_reader.h"
#include "test/fuzz/targets.h"
#include "test/fuzz/twins.h"

namespace skiff::fuzz {
namespace {

using api::Encoded;
using api::Format;
using api::wire::Body;
using api::wire::Bytes;
using Decoded = Result<api::Ptr<api::Object>>;

enum class Check : std::uint8_t { kObject, kList, kWatch, kErrorReply, kTwins, kCount };

struct Type {
  const api::ObjectType& codec;
  Twins (*make_up)(Dice&);
  Json (*encode)(const api::Object&) = nullptr;  // For those that are written back.
  bool (*same_in_any_format)(const api::Object&, const api::Object&) = codec.same_content;
};

template <class T>
Type Describe() {
  Type type{.codec = api::TypeOf<T>(), .make_up = &TwinWriter::Write<T>};
  if constexpr (requires { &T::fingerprint; }) {
    type.same_in_any_format = [](const api::Object& a, const api::Object& b) {
      T copy = static_cast<const T&>(a);
      copy.fingerprint = static_cast<const T&>(b).fingerprint;
      return copy == static_cast<const T&>(b);
    };
  }
  if constexpr (std::derived_from<T, api::WholeObject> && !std::derived_from<T, api::Workload>) {
    type.encode = [](const api::Object& object) { return ToJson(static_cast<const T&>(object)); };
  }
  return type;
}

const std::vector<Type>& Types() {
  static const std::vector<Type> kTypes{
      Describe<api::Pod>(),        Describe<api::Object>(),
      Describe<api::Node>(),       Describe<api::Service>(),
      Describe<api::Endpoints>(),  Describe<api::EndpointSlice>(),
      Describe<api::Lease>(),      Describe<api::Namespace>(),
      Describe<api::ApiService>(), Describe<api::CustomResourceDefinition>(),
      Describe<api::ReplicaSet>(), Describe<api::ReplicationController>(),
      Describe<api::Deployment>()};
  return kTypes;
}

bool Same(const Type& type, const Decoded& a, const Decoded& b) {
  return a && b && type.same_in_any_format(**a, **b) &&
         (*a)->meta.resource_version == (*b)->meta.resource_version;
}

void CheckObject(const Type& type, Encoded encoded) {
  const Decoded object = type.codec.decode(encoded);
  if (!object) {
    Require(object.error().fault() == Fault::kMalformed, "a refusal says that it is malformed");
    return;
  }
  const api::ObjectMeta& meta = (*object)->meta;
  Require(!meta.name.empty(), "an object has a name");
  const Decoded metadata = api::TypeOf<api::Object>().decode(encoded);
  Require(metadata && (*metadata)->meta == meta, "every type reads the same metadata");
  const std::string padded =
      StrCat(encoded.bytes, encoded.format == Format::kJson ? "\n" : Bytes(99, "unknown"));
  Require(Same(type, object, type.codec.decode({encoded.format, padded})),
          "what means nothing changes nothing");
  if (type.encode == nullptr) return;
  const Json written = type.encode(**object);
  const Decoded again = type.codec.decode({Format::kJson, written.text()});
  // The writer replaces bytes that are not UTF-8.
  Require(again && (written.text().contains("\uFFFD") || Same(type, object, again)),
          "what is written back reads the same");
}

// What a splitter made of a stream.
struct Pieces {
  std::vector<std::string> pieces;
  std::string error;
  std::string resource_version;  // Of a list.
  std::string next_page;

  bool operator==(const Pieces&) const = default;
};

// Feeds the bytes in runs of that length.
template <class Splitter>
Pieces Cut(Encoded stream, size_t run) {
  Pieces result;
  const auto splitter = Splitter::For(stream.format, [&](Encoded piece) {
    result.pieces.emplace_back(piece.bytes);
    return Status();
  });
  for (size_t at = 0; at < stream.bytes.size() && result.error.empty(); at += run) {
    // A copy, so that AddressSanitizer sees a read past its end, or after the call.
    const std::string_view part = stream.bytes.substr(at, run);
    const std::vector<char> copy(part.begin(), part.end());
    result.error = splitter->Feed({copy.data(), copy.size()}).message();
  }
  if constexpr (std::same_as<Splitter, api::ListSplitter>) {
    if (!result.error.empty()) return result;
    const Result<api::ListMeta> meta = splitter->Finish();
    result.error = meta.status().message();
    if (meta) result.resource_version = meta->resource_version;
    if (meta) result.next_page = meta->next_page;
  }
  return result;
}

template <class Splitter>
Pieces CheckSplitting(Encoded stream) {
  const size_t size = stream.bytes.size();
  const size_t place = std::hash<std::string_view>()(stream.bytes) % (size + 1);
  Pieces whole = Cut<Splitter>(stream, size);
  for (const size_t run : {size_t{1}, 2 + (place % 30), 1 + place}) {
    Require(Cut<Splitter>(stream, run) == whole, "where a stream is split changes nothing");
  }
  const Pieces part = Cut<Splitter>({stream.format, stream.bytes.substr(0, place)}, size);
  Require(std::ranges::mismatch(part.pieces, whole.pieces).in1 == part.pieces.end(),
          "the start of a stream gives the first of its pieces");
  if (std::same_as<Splitter, api::ListSplitter> && part.error.empty() && whole.error.empty()) {
    Require(part.pieces == whole.pieces, "a list that is cut short is no shorter list");
  }
  return whole;
}

std::string_view NameIn(JsonView object) { return object["metadata"]["name"].String(); }

// RapidJSON's reading of the whole text, where JSON leaves no doubt about the member `key`.
std::optional<JsonDocument> SecondOpinion(std::string_view json, std::string_view key) {
  // It takes a byte order mark at the start of a piece, but not inside a whole.
  if (json.contains("\xEF\xBB\xBF")) return std::nullopt;
  const Result<JsonDocument> document = JsonDocument::Parse(json);
  Require(document.has_value(), "what is taken for JSON is JSON");
  const auto named = [&](const auto& member) { return member.first == key; };
  if (std::ranges::count_if(document->root().Members(), named) > 1) return std::nullopt;
  return *document;
}

void CheckList(const Type& type, Encoded stream) {
  const Pieces list = CheckSplitting<api::ListSplitter>(stream);
  std::vector<Symbol> names;
  for (const std::string& item : list.pieces) {
    const Decoded object = type.codec.decode({stream.format, item});
    if (!object) return;
    names.push_back((*object)->meta.name);
  }
  if (!list.error.empty() || stream.format != Format::kJson) return;
  if (const auto document = SecondOpinion(stream.bytes, "items")) {
    Require(std::ranges::equal(names, (*document)["items"].Items(), {}, &Symbol::view, NameIn),
            "a streamed list has the items of the whole document");
  }
}

void CheckWatch(const Type& type, Encoded stream) {
  for (const std::string& frame : CheckSplitting<api::WatchSplitter>(stream).pieces) {
    const Result<api::RawEvent> event = api::DecodeEvent({stream.format, frame});
    const Decoded object = event ? type.codec.decode(event->object) : event.error();
    if (!object) continue;
    Require(api::DecodeResourceVersion(event->object) == (*object)->meta.resource_version,
            "an object has the version that it would have as a bookmark");
    if (stream.format != Format::kJson) continue;
    if (const auto document = SecondOpinion(frame, "object")) {
      Require((*object)->meta.name == NameIn((*document)["object"]), "an event has its object");
    }
  }
}

void CheckErrorReply(Encoded body) {
  const Status status = api::DecodeErrorReply(
      503,
      body.format == Format::kJson ? "application/json" : "application/vnd.kubernetes.protobuf",
      body.bytes);
  Require(status.code() == 503 && !status.message().empty(), "an error keeps its code, in words");
}

std::string ListOf(Format format, const std::vector<std::string>& items) {
  if (format == Format::kJson) {
    return StrCat(R"({"kind":"List","items":[)", Join(items, ","),
                  R"(],"metadata":{"resourceVersion":"9","continue":"c"}})");
  }
  std::string list = Bytes(1, Bytes(2, "9") + Bytes(3, "c"));
  for (const std::string& item : items) list += Bytes(2, item);
  return Body("List", list);
}

std::string EventOf(Format format, const std::string& type, const std::string& object) {
  return format == Format::kJson ? StrCat(R"({"type":")", type, R"(","object":)", object, "}\n")
                                 : api::wire::Frame(type, Body("Any", object));
}

const std::string& Side(Format format, const Twins& twins) {
  return format == Format::kJson ? twins.json.text() : twins.protobuf;
}

void CheckTwins(const Type& type, Format format, Dice& dice) {
  const Twins twins = type.make_up(dice);
  Require(Same(type, type.codec.decode({Format::kJson, twins.json.text()}),
               type.codec.decode({Format::kProtobuf, twins.protobuf})),
          "JSON and protobuf decode alike");
  const std::string& object = Side(format, twins);
  CheckObject(type, {format, object});
  const size_t run = 1 + dice.Below(256);
  Require(Cut<api::ListSplitter>({format, ListOf(format, {object, object})}, run) ==
              Pieces{.pieces = {object, object}, .resource_version = "9", .next_page = "c"},
          "a list gives its items");
  const Pieces watch = Cut<api::WatchSplitter>({format, EventOf(format, "DELETED", object)}, run);
  Require(watch.pieces.size() == 1, "a watch gives its frame");
  const Result<api::RawEvent> event = api::DecodeEvent({format, watch.pieces[0]});
  Require(event && event->type == api::EventType::kDeleted && event->object.bytes == object,
          "a frame gives its event");
}

template <Format Wire>
void CheckInput(std::string_view input) {
  Dice dice(input);
  const auto check = static_cast<Check>(dice.Below(std::to_underlying(Check::kCount)));
  const Type& type = Types()[dice.Below(Types().size())];
  const Encoded encoded{Wire, dice.rest()};
  const size_t symbols = Symbol::Count();
  if (check == Check::kObject) CheckObject(type, encoded);
  if (check == Check::kList) CheckList(type, encoded);
  if (check == Check::kWatch) CheckWatch(type, encoded);
  if (check == Check::kErrorReply) CheckErrorReply(encoded);
  if (check == Check::kTwins) CheckTwins(type, Wire, dice);
  Require(Symbol::Count() == symbols, "no interned string outlives its object");
}

std::string Input(Check check, size_t type, std::string_view bytes) {
  return StrCat(static_cast<char>(check), static_cast<char>(type), bytes);
}

template <Format Wire>
std::vector<std::string> Seeds() {
  constexpr bool kIsJson = Wire == Format::kJson;
  std::vector<std::string> seeds;
  const auto add = [&](Check check, size_t type, std::string_view bytes) {
    seeds.push_back(Input(check, type, bytes));
  };
  const std::string pod =
      ReadFile(StrCat("pkg/api/testdata/pod.", kIsJson ? "json" : "pb")).value();
  add(Check::kObject, 0, api::Unwrap(Wire, pod).value().bytes);
  const std::string status =
      kIsJson ? R"({"message":"m","details":{"name":"a","causes":[{"reason":"r"}]},"code":410})"
              : Bytes(3, "m") + Bytes(5, Bytes(1, "a") + Bytes(4, Bytes(1, "r"))) +
                    api::wire::Int(6, 410);
  add(Check::kErrorReply, 0, kIsJson ? status : Body("Status", status));
  const std::string least = kIsJson ? R"({"metadata":{"name":"a"}})" : Bytes(1, Bytes(1, "a"));
  add(Check::kList, 0, ListOf(Wire, {least}));
  add(Check::kWatch, 0, EventOf(Wire, "BOOKMARK", least) + EventOf(Wire, "ERROR", status));

  std::mt19937 random(1);
  for (size_t type = 0; type < Types().size(); ++type) {
    const std::string rolls = RandomBytes(random, 600);
    Dice dice(rolls);
    const std::string object = Side(Wire, Types()[type].make_up(dice));
    add(Check::kTwins, type, rolls);
    add(Check::kObject, type, object);
    add(Check::kList, type, ListOf(Wire, {least, object}));
    add(Check::kWatch, type, EventOf(Wire, "ADDED", object) + EventOf(Wire, "MODIFIED", least));
  }
  return seeds;
}

}  // namespace

std::vector<std::string> TwinInputs(std::string_view rolls) {
  std::vector<std::string> inputs(Types().size());
  for (size_t type = 0; type < inputs.size(); ++type)
    inputs[type] = Input(Check::kTwins, type, rolls);
  return inputs;
}

const Target kProtobuf{"protobuf", &CheckInput<Format::kProtobuf>, &Seeds<Format::kProtobuf>};
const Target kJson{"json", &CheckInput<Format::kJson>, &Seeds<Format::kJson>};

}  // namespace skiff::fuzz
