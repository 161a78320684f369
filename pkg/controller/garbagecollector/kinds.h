#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "pkg/client/discovery.h"

namespace skiff::controller::garbagecollector {

// Tells under which resource an object of some kind is found.
class Kinds {
 public:
  struct Entry {
    api::Resource resource;
    bool current = true;  // False while the discovery of its version fails.
  };

  Kinds() = default;
  // Takes over the entries of `previous` that have not changed, and keeps those of failed versions.
  explicit Kinds(const client::Discovery& discovery, const Kinds& previous = {});

  // At that version where it is served, and otherwise at the group's best. Null for an unknown
  // kind. The same pointer for as long as every discovery has said the same.
  std::shared_ptr<const Entry> Find(std::string_view api_version, std::string_view kind) const;

  bool operator==(const Kinds&) const = default;

 private:
  // Each kind's entries, in all groups, best first.
  std::map<std::string, std::vector<std::shared_ptr<const Entry>>, std::less<>> by_kind_;
};

}  // namespace skiff::controller::garbagecollector
