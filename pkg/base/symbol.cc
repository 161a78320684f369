#include "pkg/base/symbol.h"

#include <ostream>

namespace skiff {

std::ostream& operator<<(std::ostream& out, const Symbol& symbol) { return out << symbol.view(); }

}  // namespace skiff
