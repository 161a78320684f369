#pragma once

#include <array>
#include <set>
#include <unordered_map>
#include <vector>

#include "pkg/base/lru.h"
#include "pkg/base/mutex.h"
#include "pkg/controller/control_loop.h"
#include "pkg/controller/overlay.h"
#include "pkg/controller/storage/attachdetach/plan.h"

namespace skiff::controller::attachdetach {

// The six caches as seen from a disk, and which disks a change bears on. Thread-safe.
class View {
 public:
  explicit View(Context& context);

  // A key without a namespace is a disk's name. One with it is a pod that may have a source which
  // we do not support.
  void Wire(ControlLoop& loop);
  // Notes the attachments that nothing links to a disk, as when their volume is gone. Call it
  // once, before the loop starts.
  void FindStrays();

  const cache::Lister<api::Pod>& pods() const { return pods_; }
  Overlay<api::Node>& nodes() { return nodes_; }
  Overlay<Attachment>& attachments() { return attachments_; }

  Source SourceOf(const api::Pod& pod, const api::PodVolume& entry) const;
  bool NeedsAttaching(std::string_view driver) const;
  std::vector<api::Ptr<Volume>> VolumesOf(const Disk& disk) const;
  // The cached nodes that list the disk or have an attachment for it, some perhaps twice.
  std::vector<Symbol> NodesWith(const Disk& disk,
                                const std::vector<api::Ptr<Volume>>& volumes) const;
  // The nodes where one of those strays is the disk's.
  std::vector<Symbol> NodesWithStrayOf(const Disk& disk) const;
  // Those that name the disk or a claim of its volumes, each once.
  std::vector<api::Ptr<api::Pod>> PodsOf(const Disk& disk,
                                         const std::vector<api::Ptr<Volume>>& volumes) const;
  std::vector<api::Ptr<api::Pod>> PodsOn(const Symbol& node) const;
  // By the last cached state of a node, even one that is gone.
  bool WasInUse(const Symbol& node, const Symbol& disk);

  // Makes that attachment's changes queue the disk even once nothing else links the two. An empty
  // `disk` ends that.
  void Link(const Symbol& attachment, const Symbol& disk);
  // Held from reading a node until it is patched, so that passes spare each other conflicts.
  Mutex& LockOf(const Symbol& node) { return node_locks_.at(node.Hash() % node_locks_.size()); }

 private:
  using Keys = ControlLoop::Keys;
  static constexpr size_t kRememberedNodes = 10'000;

  Keys KeysOfPod(const api::Pod& pod);
  Keys KeysOfClaim(const Claim& claim);
  Keys KeysOfVolume(const Volume& volume);
  Keys KeysOfDriver(const api::CsiDriver& driver);
  Keys KeysOfNode(const api::Node& node);
  Keys KeysOfAttachment(const Attachment& attachment);
  void AddUsers(const api::ObjectKey& claim, Keys& keys);
  void AddDisksOn(const Symbol& node, Keys& keys);
  void NoteInUse(const api::Node& node);

  const cache::Lister<api::Pod> pods_;
  const cache::Lister<Claim> claims_;
  const cache::Lister<Volume> volumes_;
  const cache::Lister<api::CsiDriver> drivers_;
  Overlay<api::Node> nodes_;
  Overlay<Attachment> attachments_;
  const cache::Index<api::Pod> pods_by_claim_;
  const cache::Index<api::Pod> pods_by_node_;
  const cache::Index<api::Pod> pods_by_inline_disk_;
  const cache::Index<Claim> claims_by_volume_;
  const cache::Index<Volume> volumes_by_disk_;
  const cache::Index<api::Node> nodes_by_disk_;
  const cache::Index<Attachment> attachments_by_source_;  // A volume's name, or an inline disk's.
  const cache::Index<Attachment> attachments_by_node_;

  std::set<std::pair<Symbol, Symbol>> strays_;  // Their drivers and nodes.
  std::array<Mutex, 256> node_locks_;
  Mutex mutex_;
  std::unordered_map<Symbol, Symbol> links_ GUARDED_BY(mutex_);
  Lru<Symbol, SharedList<Symbol>> in_use_ GUARDED_BY(mutex_){kRememberedNodes};
};

}  // namespace skiff::controller::attachdetach
