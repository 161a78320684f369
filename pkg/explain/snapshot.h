#pragma once

// All that an explanation rests on: plain data, read once from the cluster.

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "pkg/api/node.h"
#include "pkg/client/discovery.h"
#include "pkg/controller/cleanup/garbagecollector/rules.h"

namespace skiff::explain {

namespace gc = controller::garbagecollector;

struct Item {
  std::shared_ptr<const api::Resource> resource;
  api::Ptr<api::Object> object;
  bool typed = false;  // Decoded as its own type, and not as metadata only.

  const api::ObjectMeta& meta() const { return object->meta; }
  gc::ObjectIdentity identity() const {
    return gc::IdentityOf(resource->ApiVersion(), resource->kind, meta());
  }
  // Null for another kind, and where only metadata was read.
  template <class T>
  const T* As() const {
    return typed && *resource == T::kResource ? static_cast<const T*>(object.get()) : nullptr;
  }
};

// What was found in place of an owner that is not where its reference says.
struct Absence {
  api::Ptr<api::Object> namesake;
  Symbol other_namespace;  // Where the object with that UID is.
};

// Something that could not be read.
struct Gap {
  std::string what;         // "secrets", "nodes/a", "metrics.k8s.io/v1beta1"
  std::string api_version;  // Only where a discovery or a list failed.
  Status error;
};

// An API that the server cannot answer for, whoever asks.
struct BrokenApi {
  std::string what;  // As in its Gap.
  Symbol api_service;
  api::ObjectKey backend;  // Its Service: empty for a local API, and where that is unknown.
  std::string problem;
};

struct Snapshot {
  Time now;
  client::Discovery discovery;
  std::vector<Item> items;                  // Each once.
  std::vector<size_t> subjects;             // The items that were asked about.
  std::set<Symbol> terminating_namespaces;  // Among those of the subjects.
  std::map<gc::ObjectIdentity, Absence> absent_owners;
  // Null for a node that does not exist. One that could not be read has no entry.
  std::map<Symbol, api::Ptr<api::Node>> nodes;
  std::vector<BrokenApi> broken_apis;
  std::vector<Gap> gaps;

  std::vector<const Item*> Subjects() const {
    std::vector<const Item*> found;
    found.reserve(subjects.size());
    for (const size_t index : subjects) found.push_back(&items[index]);
    return found;
  }
};

}  // namespace skiff::explain
