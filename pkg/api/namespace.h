#pragma once

#include "pkg/api/meta.h"

namespace skiff::api {

struct NamespaceCondition {
  Symbol type;
  Symbol status;
  Symbol reason;
  Symbol message;
  std::optional<Time> transition_time;

  static void Describe(auto& f, auto& condition) {
    f.Field(1, "type", condition.type);
    f.Field(2, "status", condition.status);
    f.Field(4, "lastTransitionTime", condition.transition_time);
    f.Field(5, "reason", condition.reason);
    f.Field(6, "message", condition.message);
  }
  bool operator==(const NamespaceCondition&) const = default;
};

struct Namespace : WholeObject {
  static inline const Resource kResource{
      .version = "v1", .plural = "namespaces", .kind = "Namespace", .namespaced = false};

  SharedList<Symbol> spec_finalizers;
  Symbol phase;
  std::vector<NamespaceCondition> conditions;

  static void Describe(auto& f, auto& space) {
    WholeObject::Describe(f, space);
    f.Nested(2, "spec", [&](auto& spec) { spec.Field(1, "finalizers", space.spec_finalizers); });
    f.Nested(3, "status", [&](auto& status) {
      status.Field(1, "phase", space.phase);
      status.Field(2, "conditions", space.conditions);
    });
  }
  bool operator==(const Namespace&) const = default;
};

}  // namespace skiff::api
