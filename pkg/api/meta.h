#pragma once

// What all objects have in common.
//
// A type holds only what some controller reads, and lists it once, in `Describe`, for the protobuf
// decoder, the JSON decoder and the JSON encoder alike. `f` offers:
//   Field(number, name, member)      a member; the encoder leaves out an empty one
//   Required(number, name, member)   the same, but always encoded
//   Nested(number, name, describe)   an inner message whose fields go into this same struct
//   Inline(number, describe)         the same, where JSON has those fields in the outer object
//   Derived(number, name, keep)      decodes the type of keep's parameter, and lets `keep` store
//                                    what matters of it. A type that has one cannot be encoded.
//
// Beside kResource, a type may have these constants:
//   kMetadataOnly, kJsonOnly   what the server is asked for
//   kBatchPeriod               as in ObjectType
//   kNamespace, kLabelSelector, kFieldSelector
//                              it is cached for these objects only, by an informer of its own

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "pkg/api/resource.h"
#include "pkg/api/string_map.h"
#include "pkg/base/shared_list.h"
#include "pkg/base/symbol.h"
#include "pkg/base/time.h"

namespace skiff::api {

// A map field for `Derived`. Its keys are valid during that call.
template <class Value>
struct MapOf {
  std::vector<std::pair<std::string_view, Value>> entries;
};

// A field of bytes, which JSON has in base64.
struct Binary {
  std::string bytes;
  bool operator==(const Binary&) const = default;
};

// Names an object within its resource. `ns` is empty at cluster scope.
struct ObjectKey {
  Symbol ns;
  Symbol name;

  // "namespace/name" or "name"
  std::string ToString() const;
  size_t Hash() const { return HashOf(ns, name); }
  bool operator==(const ObjectKey&) const = default;
  auto operator<=>(const ObjectKey&) const = default;
};

std::ostream& operator<<(std::ostream& out, const ObjectKey& key);

struct OwnerReference {
  Symbol api_version;
  Symbol kind;
  Symbol name;
  Symbol uid;
  std::optional<bool> controller;
  std::optional<bool> block_owner_deletion;

  static void Describe(auto& f, auto& owner) {
    f.Field(5, "apiVersion", owner.api_version);
    f.Field(1, "kind", owner.kind);
    f.Field(3, "name", owner.name);
    f.Field(4, "uid", owner.uid);
    f.Field(6, "controller", owner.controller);
    f.Field(7, "blockOwnerDeletion", owner.block_owner_deletion);
  }
  size_t Hash() const { return uid.Hash(); }
  bool operator==(const OwnerReference&) const = default;
};

struct ObjectMeta {
  Symbol ns;
  Symbol name;
  Symbol uid;
  Symbol resource_version;
  SharedList<OwnerReference> owners;
  SharedList<Symbol> finalizers;
  std::optional<Time> deletion_time;

  static void Describe(auto& f, auto& meta) {
    f.Field(1, "name", meta.name);
    f.Field(3, "namespace", meta.ns);
    f.Field(5, "uid", meta.uid);
    f.Field(6, "resourceVersion", meta.resource_version);
    f.Field(9, "deletionTimestamp", meta.deletion_time);
    f.Field(13, "ownerReferences", meta.owners);
    f.Field(14, "finalizers", meta.finalizers);
  }

  ObjectKey key() const { return {.ns = ns, .name = name}; }
  bool terminating() const { return deletion_time.has_value(); }
  bool HasFinalizer(std::string_view finalizer) const;

  // Leaves out the resourceVersion: two versions of an object are equal if nothing that we cache
  // has changed between them.
  bool operator==(const ObjectMeta& other) const;
};

// The base of every type, and by itself an object of any kind of which only metadata is known.
struct Object {
  ObjectMeta meta;

  static void Describe(auto& f, auto& object) {
    f.Nested(1, "metadata", [&](auto& meta) { ObjectMeta::Describe(meta, object.meta); });
  }
  bool operator==(const Object&) const = default;
};

// The base of the types that are written back whole, and so keep all metadata that others may set.
struct WholeObject : Object {
  Symbol generate_name;
  StringMap labels;
  StringMap annotations;

  static void Describe(auto& f, auto& object) {
    f.Nested(1, "metadata", [&](auto& meta) {
      ObjectMeta::Describe(meta, object.meta);
      meta.Field(2, "generateName", object.generate_name);
      meta.Field(11, "labels", object.labels);
      meta.Field(12, "annotations", object.annotations);
    });
  }
  bool operator==(const WholeObject&) const = default;
};

// Objects are immutable once decoded, and shared between threads.
template <class T>
using Ptr = std::shared_ptr<const T>;

struct ObjectReference {
  Symbol api_version;
  Symbol kind;
  Symbol ns;
  Symbol name;
  Symbol uid;
  Symbol resource_version;
  Symbol field_path;

  static void Describe(auto& f, auto& reference) {
    f.Field(5, "apiVersion", reference.api_version);
    f.Field(1, "kind", reference.kind);
    f.Field(2, "namespace", reference.ns);
    f.Field(3, "name", reference.name);
    f.Field(4, "uid", reference.uid);
    f.Field(6, "resourceVersion", reference.resource_version);
    f.Field(7, "fieldPath", reference.field_path);
  }
  bool operator==(const ObjectReference&) const = default;
};

// For an Event about that object.
ObjectReference ReferenceTo(const Resource& resource, const ObjectMeta& meta);

// Whether version `a` is later than `b`. Only for two versions of one built-in resource, which are
// numbers; all others are opaque.
bool IsLaterVersion(std::string_view a, std::string_view b);

enum class ConditionStatus : std::uint8_t { kAbsent, kTrue, kFalse, kUnknown, kUnrecognized };

// A word that we do not know is not kUnknown, for which a node loses its pods.
ConditionStatus ParseConditionStatus(std::string_view text);

}  // namespace skiff::api
