#include "pkg/manager/registry.h"

namespace skiff::manager {

std::vector<controller::Definition> Registry() {
  return {
      // Objects and namespaces

      // Services

      // Nodes and their pods
  };
}

}  // namespace skiff::manager
