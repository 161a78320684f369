#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "pkg/client/discovery.h"

namespace skiff::controller::garbagecollector {

// Tells under which resource an object of some kind is found.
class Kinds {
 public:
  Kinds() = default;
  // Takes over what `previous` knows of kinds that only a failed version has.
  explicit Kinds(const client::Discovery& discovery, const Kinds& previous = {});

  // At that version where it is served, and otherwise at the group's best. Null for an unknown
  // kind. `kind` may be in lower case.
  const api::Resource* Find(std::string_view api_version, std::string_view kind) const;

  bool operator==(const Kinds&) const = default;

 private:
  void Add(const api::Resource& resource);

  // By group and kind in lower case, best first.
  std::map<std::pair<std::string, std::string>, std::vector<api::Resource>> by_kind_;
};

}  // namespace skiff::controller::garbagecollector
