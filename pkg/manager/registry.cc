#include "pkg/manager/registry.h"

#include "pkg/controller/endpoints/controller.h"
#include "pkg/controller/endpointslice/controller.h"
#include "pkg/controller/endpointslicemirroring/controller.h"
#include "pkg/controller/garbagecollector/garbage_collector.h"
#include "pkg/controller/namespaces/controller.h"
#include "pkg/controller/nodelifecycle/controller.h"
#include "pkg/controller/podgc/controller.h"
#include "pkg/controller/tainteviction/controller.h"

namespace skiff::manager {

std::vector<controller::Definition> Registry() {
  return {
      // Objects and namespaces
      controller::garbagecollector::Define(),
      controller::namespaces::Define(),

      // Services. Slices route the traffic, so their controller is the first to hear of a pod.
      controller::endpointslice::Define(),
      controller::endpoints::Define(),
      controller::endpointslicemirroring::Define(),

      // Nodes and their pods
      controller::nodelifecycle::Define(),
      controller::tainteviction::Define(),
      controller::podgc::Define(),
  };
}

}  // namespace skiff::manager
