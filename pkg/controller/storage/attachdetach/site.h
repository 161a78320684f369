#pragma once

#include <optional>
#include <vector>

#include "pkg/controller/storage/attachdetach/view.h"

namespace skiff::controller::attachdetach {

// What the objects cannot tell of one disk on one node. It lasts from pass to pass.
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
  bool was_listed = false;           // For when the node is gone, or has lost its entry.
  bool was_in_use_uncached = false;  // For when the node is gone.

  bool ever_wanted = false;
  bool served = false;  // It has been listed for pods, and wanted ever since.
  bool reported_blocked = false;
  bool owes_success = false;  // The Event of a listing whose reply may be lost.
  // For metrics.
  bool present = false;
  int pods = 0;
};

// What every pass works with.
struct Tools {
  View& view;
  client::Client& client;
  client::EventRecorder& events;
  Clock& clock;
  metrics::Registry& metrics;
  metrics::Counter& forced_by_timeout;
  metrics::Counter& forced_by_taint;
  std::optional<Duration> force_timeout;  // Without one, only the taint forces a detach.
};

// What the sites of one pass share.
struct Subject {
  const Tools& tools;
  const Disk disk;
  const std::vector<api::Ptr<Volume>> volumes;
  const std::stop_token stop;
  std::optional<Duration> revisit;  // When time alone calls for another pass.

  void RevisitAt(Instant time);
};

struct Want {
  api::Ptr<api::Pod> pod;
  Symbol volume_name;
  bool exclusive = false;
};

// One disk on one node, for one pass: the reads and writes, and the doubt that they leave. It
// decides nothing.
class Site {
 public:
  Site(Subject& subject, Symbol node_name, Place& memory);

  bool IsListed() const;
  bool IsInUse() const;
  // Whether it is listed, and rightly so.
  bool IsMountable() const;
  // Whether it is listed, or has been in use ever since it was. Losing the entry unmounts nothing.
  bool MayBeMounted() const;

  // Finds the attachment, and settles what earlier passes left in doubt.
  Status Refresh();
  Status ReadAttachment();
  Status ReadNode();

  Status Create(const Symbol& volume_name);
  Status Delete(const Symbol& uid);
  // REQUIRES: the node exists, and its lock is held.
  Status PatchList(bool listed);

  // Brings the place up to date. False where nothing in it is worth remembering.
  bool Conclude();

  const Symbol name;
  Place& place;
  api::Ptr<api::Node> node;  // Null where it is gone.
  api::Ptr<Attachment> attachment;
  std::vector<Want> wants;  // The oldest pod first.
  bool unknown = false;     // The disk may be there. Nothing more is done about it in this pass.

 private:
  api::ObjectKey attachment_key() const { return {.name = place.attachment_name}; }
  void StopAwaitingIfCached();
  void BeginOperation(bool detaches);
  void FollowOperation();
  void EndOperation(bool succeeded);

  Subject& subject_;
  const Tools& tools_;
  View& view_;
  const Disk& disk_;
};

}  // namespace skiff::controller::attachdetach
