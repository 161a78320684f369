#pragma once

#include <vector>

#include "pkg/controller/services/slices.h"

namespace skiff::controller::endpointslice {

// A slice that will exist after a sync. Its entries are copied only once something edits them.
class Draft {
 public:
  explicit Draft(api::Ptr<api::EndpointSlice> stored) : stored_(std::move(stored)) {}
  explicit Draft(services::SlicePorts ports) : new_ports_(std::move(ports)), dirty_(true) {}

  // Null for a new slice.
  const api::Ptr<api::EndpointSlice>& stored() const { return stored_; }
  const services::SlicePorts& ports() const { return stored_ ? stored_->ports : new_ports_; }
  const std::vector<api::SliceEntry>& entries() const {
    return dirty_ ? edited_ : stored_->entries;
  }
  size_t size() const { return entries().size(); }

  bool dirty() const { return dirty_; }
  std::vector<api::SliceEntry>& Edit() {
    if (!dirty_) edited_ = stored_->entries;
    dirty_ = true;
    return edited_;
  }

 private:
  api::Ptr<api::EndpointSlice> stored_;
  services::SlicePorts new_ports_;
  std::vector<api::SliceEntry> edited_;
  bool dirty_ = false;
};

}  // namespace skiff::controller::endpointslice
