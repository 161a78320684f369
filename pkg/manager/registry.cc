#include "pkg/manager/registry.h"

#include "pkg/controller/garbagecollector/garbage_collector.h"

namespace skiff::manager {

std::vector<controller::Definition> Registry() {
  return {
      // Objects and namespaces
      controller::garbagecollector::Define(),

      // Services

      // Nodes and their pods
  };
}

}  // namespace skiff::manager
