#pragma once

#include <string_view>
#include <vector>

#include "pkg/api/networking/cidr.h"
#include "pkg/api/networking/service_cidr.h"
#include "pkg/controller/controller.h"

namespace skiff::controller::servicecidr {

// The addresses that a terminating ServiceCIDR must stay for.
class Dependents {
 public:
  // One that is terminating covers nothing: two of them would vouch for each other.
  Dependents(const api::ServiceCidr& leaving, const std::vector<api::Ptr<api::ServiceCidr>>& all);

  const std::vector<api::Cidr>& ranges() const { return own_; }
  bool Include(std::string_view address) const;

 private:
  std::vector<api::Cidr> own_;
  std::vector<api::Cidr> others_;
};

// Keeps a range of Service addresses from vanishing while any of them is in use.
Definition Define();

}  // namespace skiff::controller::servicecidr
