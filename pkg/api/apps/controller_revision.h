#pragma once

#include "pkg/api/apps/revision_data.h"
#include "pkg/api/codec.h"
#include "pkg/api/workload.h"

namespace skiff::api {

// On a pod, it says which revision the pod was made from.
inline constexpr std::string_view kRevisionHashLabel = "controller-revision-hash";

struct ControllerRevision : Object {
  static inline const Resource kResource{.group = "apps",
                                         .version = "v1",
                                         .plural = "controllerrevisions",
                                         .kind = "ControllerRevision"};

  StringMap labels;
  Time creation_time;
  std::int64_t number = 0;
  RevisionDigests digests;  // Its decoder takes them from the bytes of `data`.

  static void Describe(auto& f, auto& revision) {
    f.Nested(1, "metadata", [&](auto& meta) {
      ObjectMeta::Describe(meta, revision.meta);
      meta.Field(8, "creationTimestamp", revision.creation_time);
      meta.Field(11, "labels", revision.labels);
    });
    f.Field(3, "revision", revision.number);
  }
  bool operator==(const ControllerRevision&) const = default;
};

template <>
const ObjectType& TypeOf<ControllerRevision>();

// The base of the types that keep their templates as ControllerRevisions. They are only read as
// JSON, from which their decoder takes the digests of the `data` that their template would give.
struct RevisionedWorkload : Workload {
  std::int32_t history_limit = 10;
  Symbol strategy;
  RevisionDigests digests;

  bool rolls() const { return strategy == "RollingUpdate"; }
  bool operator==(const RevisionedWorkload&) const = default;
};

}  // namespace skiff::api
