#pragma once

// Which nodes a DaemonSet's pods belong on, and how a pod is tied to its node.

#include "pkg/api/apps/daemon_set.h"
#include "pkg/api/node.h"

namespace skiff::controller::daemonset {

// The API server raises the annotation with each change of the template. Pods get it as the label.
inline constexpr std::string_view kGenerationAnnotation =
    "deprecated.daemonset.template.generation";
inline constexpr std::string_view kGenerationLabel = "pod-template-generation";

enum class Fit : std::uint8_t {
  kMissing,   // There is no such node.
  kExcluded,  // Its pods go.
  kClosed,    // A pod may stay, but none is made.
  kWanted,
};

Fit FitOf(const api::Placement& placement, const api::Node* node);

// Empty for a pod that is neither bound nor tied to a node.
inline const Symbol& NodeOf(const api::Pod& pod) {
  return pod.node_name.empty() ? pod.affinity_node : pod.node_name;
}

// The value for that label. Empty where the annotation holds no integer.
Symbol TemplateGeneration(const api::DaemonSet& set);

// What the set's pods have in common, from the server's JSON of its template.
Result<JsonValue> CommonPod(const api::DaemonSet& set, const JsonValue& pod_template,
                            const Symbol& hash);
Json PodForNode(JsonValue common, const Symbol& node);

}  // namespace skiff::controller::daemonset
