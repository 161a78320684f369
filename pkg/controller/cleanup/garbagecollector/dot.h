#pragma once

#include <string>
#include <vector>

#include "pkg/controller/cleanup/garbagecollector/graph.h"

namespace skiff::controller::garbagecollector {

// In Graphviz' language, with an edge from each dependent to each of its owners, sorted by UID.
std::string ToDot(std::vector<DrawnNode> nodes);

}  // namespace skiff::controller::garbagecollector
