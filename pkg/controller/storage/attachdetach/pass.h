#pragma once

#include <map>
#include <optional>
#include <string>

#include "pkg/controller/storage/attachdetach/site.h"

namespace skiff::controller::attachdetach {

using Places = std::map<Symbol, Place>;  // By node.

// Decides for one disk on all nodes. A failure on one node does not hold up the others. No two
// passes over one disk may run at once: that is what keeps it exclusive.
class Pass {
 public:
  Pass(const Tools& tools, const Disk& disk, Places& places, std::stop_token stop);

  // A conflict means that another pass should follow at once.
  Status Run();
  std::optional<Duration> revisit() const { return subject_.revisit; }

 private:
  Site& SiteOn(const Symbol& node);
  void FindSites();
  void FindWants();

  Status Attach(Site& site);
  // Both are false where they have said why not.
  Result<bool> MayHave(Site& site);
  bool MayMount(Site& site);
  Result<bool> IsBlocking(Site& site, bool confirm);
  Status List(Site& site, bool listed);

  Status Detach(Site& site);
  bool IsKeptBy(const api::Pod& pod, const Site& site) const;
  Result<bool> IsKeptByLivePod(const Site& site) const;

  void ReportBlocked(Site& site, const std::vector<const Site*>& blockers);
  void ReportSuccess(Site& site);
  void ReportWaiting(Site& site);
  void ReportFailure(Site& site, const std::string& message);
  void Record(const Want& want, std::string_view type, std::string_view reason,
              std::string message) const;

  const Tools& tools_;
  View& view_;
  Subject subject_;
  const Disk& disk_;
  Places& places_;
  std::map<Symbol, Site> sites_;
};

}  // namespace skiff::controller::attachdetach
