#pragma once

#include "pkg/api/label_selector.h"
#include "pkg/api/meta.h"
#include "pkg/api/quantity.h"
#include "pkg/base/json_writer.h"

namespace skiff::api {

// Quantities by name, as they are spelt, so that they can be sent back.
struct QuotaStatus {
  StringMap hard;
  StringMap used;

  bool operator==(const QuotaStatus&) const = default;
};

struct ResourceQuota : WholeObject {
  static inline const Resource kResource{
      .version = "v1", .plural = "resourcequotas", .kind = "ResourceQuota"};

  StringMap hard;
  // Of spec.scopes, with the operator Exists, and of spec.scopeSelector. The key is the scope.
  SharedList<LabelRequirement> scopes;
  QuotaStatus status;

  static void Describe(auto& f, auto& quota) {
    WholeObject::Describe(f, quota);
    std::vector<LabelRequirement> scopes;
    f.Nested(2, "spec", [&](auto& spec) {
      DescribeFigures(spec, 1, "hard", quota.hard);
      spec.Derived(2, "scopes", [&](const std::vector<Symbol>& all) {
        for (const Symbol& scope : all) scopes.push_back({.key = scope, .op = "Exists"});
      });
      spec.Nested(3, "scopeSelector", [&](auto& selector) {
        selector.Derived(1, "matchExpressions", [&](const std::vector<ScopeRequirement>& all) {
          scopes.insert(scopes.end(), all.begin(), all.end());
        });
      });
    });
    quota.scopes = scopes;
    f.Nested(3, "status", [&](auto& status) {
      DescribeFigures(status, 1, "hard", quota.status.hard);
      DescribeFigures(status, 2, "used", quota.status.used);
    });
  }
  bool operator==(const ResourceQuota&) const = default;

 private:
  struct ScopeRequirement : LabelRequirement {
    static void Describe(auto& f, auto& requirement) {
      f.Field(1, "scopeName", requirement.key);
      f.Field(2, "operator", requirement.op);
      f.Field(3, "values", requirement.values);
    }
  };

  static void DescribeFigures(auto& f, unsigned number, std::string_view name, StringMap& figures) {
    f.Derived(number, name, [&](const MapOf<Quantity>& all) {
      std::vector<StringMap::Entry> entries;
      entries.reserve(all.entries.size());
      for (const auto& [key, amount] : all.entries) entries.push_back({key, amount.text});
      figures = StringMap(std::move(entries));
    });
  }
};

// The body of a PUT to its /status.
Json WithStatus(const ResourceQuota& quota, const QuotaStatus& status);

}  // namespace skiff::api
