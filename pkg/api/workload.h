#pragma once

#include "pkg/api/label_selector.h"
#include "pkg/api/meta.h"

namespace skiff::api {

// The base of the types that own pods or ReplicaSets through a selector. None of them holds its
// template, so only their status can be written back: see StatusUpdate.
struct Workload : WholeObject {
  std::int64_t generation = 0;
  Time creation_time;
  LabelSelector selector;
  std::int32_t min_ready_seconds = 0;

  static void DescribeMetadata(auto& f, auto& workload) {
    f.Nested(1, "metadata", [&](auto& meta) {
      ObjectMeta::Describe(meta, workload.meta);
      meta.Field(2, "generateName", workload.generate_name);
      meta.Field(7, "generation", workload.generation);
      meta.Field(8, "creationTimestamp", workload.creation_time);
      meta.Field(11, "labels", workload.labels);
      meta.Field(12, "annotations", workload.annotations);
    });
  }
  bool operator==(const Workload&) const = default;
};

// The body of a PUT to a T's /status. The server needs no spec, but takes the metadata as it is.
template <class T>
struct StatusUpdate : WholeObject {
  static inline const Resource& kResource = T::kResource;

  decltype(T::status) status;

  static void Describe(auto& f, auto& update) {
    WholeObject::Describe(f, update);
    f.Required(3, "status", update.status);
  }
};

}  // namespace skiff::api
