#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "pkg/controller/storage/attachdetach/view.h"

namespace skiff::controller::attachdetach {

// What the objects cannot tell of one disk on one node.
struct Place {
  Symbol attachment_name;
  Symbol awaited_uid;   // An attachment that the server has shown us, and the cache not yet.
  Symbol deleting_uid;  // One whose DELETE may or may not have arrived.
  Symbol failure;       // The last one reported.
  Instant failure_time;
  std::optional<Instant> pending_since;
  std::optional<Instant> unwanted_since;
  std::optional<Instant> operation_since;
  bool operation_detaches = false;
  bool attachment_in_doubt = false;
  bool list_in_doubt = false;
  // For when the node is gone.
  bool was_listed = false;
  bool was_in_use_uncached = false;
  bool ever_wanted = false;
  bool reported_blocked = false;
  // For metrics.
  bool present = false;
  int pods = 0;
};

using Places = std::map<Symbol, Place>;  // By node.

// What every pass works with.
struct Tools {
  View& view;
  client::Client& client;
  client::EventRecorder& events;
  Clock& clock;
  metrics::Registry& metrics;
  std::optional<Duration> force_timeout;  // Without one, only the taint forces a detach.
};

// Decides for one disk on all nodes, and sends the writes. A failure on one node does not hold up
// the others. No two passes over one disk may run at once: that is what keeps it exclusive.
class Pass {
 public:
  Pass(const Tools& tools, Disk disk, Places& places, std::stop_token stop);

  // A conflict means that another pass should follow at once.
  Status Run();
  // When time alone calls for another pass.
  std::optional<Duration> revisit() const { return revisit_; }

 private:
  struct Want {
    api::Ptr<api::Pod> pod;
    Symbol volume_name;
    bool exclusive = false;
  };
  struct Site {
    Symbol name;
    Place* place = nullptr;
    api::Ptr<api::Node> node;  // Null where it is gone.
    api::Ptr<Attachment> attachment;
    std::vector<Want> wants;  // The oldest pod first.
    bool unknown = false;     // The disk may be there. Nothing is done about it in this pass.
  };

  Site& SiteOn(const Symbol& node);
  void FindWants();
  Status Refresh(Site& site);
  Status ReadAttachment(Site& site);
  Status ReadNode(Site& site);
  bool IsListed(const Site& site) const;
  bool IsInUse(const Site& site) const;
  bool IsKeptBy(const api::Pod& pod, const Site& site) const;

  Status Attach(Site& site);
  // False where it has said why not.
  Result<bool> MayHave(Site& site);
  Result<bool> IsBlocking(Site& site, bool confirm);
  Status Create(Site& site);
  Status List(Site& site, bool listed);
  void ReportWaiting(Site& site);

  Status Detach(Site& site);
  Status Delete(Site& site, const Symbol& uid);
  // REQUIRES: the node's lock is held.
  Status PatchList(Site& site, bool listed);

  void Conclude();
  void ReportFailure(Site& site, const std::string& message);
  void Record(const Want& want, std::string_view type, std::string_view reason,
              std::string message) const;
  void BeginOperation(Place& place, bool detaches) const;
  void FollowOperation(const Site& site);
  void EndOperation(Place& place, bool succeeded) const;
  void RevisitAt(Instant time);

  const Tools& tools_;
  View& view_;
  const Disk disk_;
  Places& places_;
  const std::stop_token stop_;
  const std::vector<api::Ptr<Volume>> volumes_;
  std::map<Symbol, Site> sites_;
  std::optional<Duration> revisit_;
};

}  // namespace skiff::controller::attachdetach
