#pragma once

#include "pkg/api/label_selector.h"
#include "pkg/api/meta.h"

namespace skiff::api {

struct PolicyRule {
  SharedList<Symbol> verbs;
  SharedList<Symbol> api_groups;
  SharedList<Symbol> resources;
  SharedList<Symbol> resource_names;
  SharedList<Symbol> non_resource_urls;

  static void Describe(auto& f, auto& rule) {
    f.Field(1, "verbs", rule.verbs);
    f.Field(2, "apiGroups", rule.api_groups);
    f.Field(3, "resources", rule.resources);
    f.Field(4, "resourceNames", rule.resource_names);
    f.Field(5, "nonResourceURLs", rule.non_resource_urls);
  }
  size_t Hash() const {
    return HashOf(verbs, api_groups, resources, resource_names, non_resource_urls);
  }
  bool operator==(const PolicyRule&) const = default;
};

struct ClusterRole : Object {
  static inline const Resource kResource{.group = "rbac.authorization.k8s.io",
                                         .version = "v1",
                                         .plural = "clusterroles",
                                         .kind = "ClusterRole",
                                         .namespaced = false};

  StringMap labels;
  std::vector<PolicyRule> rules;
  // Of its aggregationRule, which the API server does not accept without any.
  std::vector<LabelSelector> selectors;

  static void Describe(auto& f, auto& role) {
    f.Nested(1, "metadata", [&](auto& meta) {
      ObjectMeta::Describe(meta, role.meta);
      meta.Field(11, "labels", role.labels);
    });
    f.Field(2, "rules", role.rules);
    f.Nested(3, "aggregationRule",
             [&](auto& rule) { rule.Field(1, "clusterRoleSelectors", role.selectors); });
  }
  bool operator==(const ClusterRole&) const = default;
};

}  // namespace skiff::api
