// What the types of storage work out as they are decoded, and their decoders.

#include <algorithm>
#include <array>

#include "pkg/api/codec_templates.h"
#include "pkg/api/storage/attachment.h"
#include "pkg/api/storage/claim.h"
#include "pkg/api/storage/classes.h"
#include "pkg/api/storage/disks.h"
#include "pkg/api/storage/volume.h"

namespace skiff::api {
namespace {

constexpr auto kMigratedPlugins = std::to_array<MigratedPlugin>({
    {"kubernetes.io/aws-ebs", "awsElasticBlockStore", "ebs.csi.aws.com"},
    {"kubernetes.io/gce-pd", "gcePersistentDisk", "pd.csi.storage.gke.io"},
    {"kubernetes.io/azure-disk", "azureDisk", "disk.csi.azure.com"},
    {"kubernetes.io/azure-file", "azureFile", "file.csi.azure.com"},
    {"kubernetes.io/cinder", "cinder", "cinder.csi.openstack.org"},
    {"kubernetes.io/vsphere-volume", "vsphereVolume", "csi.vsphere.vmware.com"},
    {"kubernetes.io/portworx-volume", "portworxVolume", "pxd.portworx.com"},
});

std::string GceHandle(std::string_view disk, const StringMap& labels) {
  Symbol label = labels.Get("failure-domain.beta.kubernetes.io/zone");
  if (label.empty()) label = labels.Get("topology.kubernetes.io/zone");
  const std::string_view zones = label.empty() ? "UNSPECIFIED" : label.view();
  const std::string_view zone = zones.substr(0, zones.find("__"));
  if (zone == zones) return StrCat("projects/UNSPECIFIED/zones/", zone, "/disks/", disk);
  return StrCat("projects/UNSPECIFIED/regions/", zone.substr(0, zone.rfind('-')), "/disks/", disk);
}

// Empty where there is none.
std::string MigratedHandle(const VolumeSource& source, const StringMap& labels) {
  if (source.field == "gcePersistentDisk") return GceHandle(source.id, labels);
  if (source.field == "azureDisk" && !source.detail.empty() && source.detail != "Managed")
    return {};
  if (source.field == "awsElasticBlockStore" && source.id.starts_with("aws://")) {
    const std::string_view url = source.id.substr(0, source.id.find_last_not_of('/') + 1);
    return std::string(url.substr(url.rfind('/') + 1));
  }
  return std::string(source.id);
}

Symbol DiskName(const VolumeSource& source, const StringMap& labels) {
  if (source.field == "csi") return CsiDiskName(source.detail, source.id);
  if (source.field == "iscsi")
    return StrCat(kIscsiDiskPrefix, source.id, ':', source.detail, ':', source.lun);
  if (source.field == "fc") {
    if (source.target_wwns.empty())
      return StrCat(kFibreChannelDiskPrefix, '[', Join(source.wwids, " "), ']');
    return StrCat(kFibreChannelDiskPrefix, '[', Join(source.target_wwns, " "), "]:", source.lun);
  }
  const MigratedPlugin* plugin = FindMigratedSource(source.field);
  if (plugin == nullptr) return {};
  const std::string handle = MigratedHandle(source, labels);
  return handle.empty() ? Symbol() : CsiDiskName(plugin->driver, handle);
}

}  // namespace

Symbol CsiDiskName(std::string_view driver, std::string_view handle) {
  return StrCat(kCsiDiskPrefix, driver, '^', handle);
}

const MigratedPlugin* FindMigratedPlugin(std::string_view name) {
  const auto* found = std::ranges::find(kMigratedPlugins, name, &MigratedPlugin::name);
  return found == kMigratedPlugins.end() ? nullptr : found;
}

const MigratedPlugin* FindMigratedSource(std::string_view source) {
  const auto* found = std::ranges::find(kMigratedPlugins, source, &MigratedPlugin::source);
  return found == kMigratedPlugins.end() ? nullptr : found;
}

StringMap StorageAnnotations(const MapOf<std::string_view>& all) {
  using namespace storage_annotation;
  static constexpr std::array kKept{kClass,      kCompleted,    kByController, kProvisionedBy,
                                    kMigratedTo, kSelectedNode, kProvisioner,  kBetaProvisioner,
                                    kResizer,    kPreResize};
  std::vector<StringMap::Entry> kept;
  for (const auto& [key, value] : all.entries) {
    if (std::ranges::contains(kKept, key)) kept.push_back({.key = key, .value = value});
  }
  return StringMap(std::move(kept));
}

StorageSize StorageSize::Of(const MapOf<Quantity>& resources) {
  for (const auto& [name, quantity] : resources.entries) {
    if (name == "storage") return {.text = quantity.text};
  }
  return {};
}

std::vector<Symbol> PersistentVolumeClaim::AttributesClasses() const {
  std::vector<Symbol> names;
  for (const Symbol& name : {attributes_class, current_attributes_class, target_attributes_class}) {
    if (!name.empty() && !std::ranges::contains(names, name)) names.push_back(name);
  }
  return names;
}

Amount PersistentVolumeClaim::ChargedSize() const {
  const Amount size = std::max(request.amount(), allocated.amount());
  return Amount((size.milli() + 999) / 1000 * 1000, size.notation());
}

void PersistentVolume::KeepSource(const VolumeSource& read) {
  source = read.field;
  disk = DiskName(read, labels);
}

bool StorageClass::MarksDefault(const MapOf<std::string_view>& annotations) {
  return std::ranges::any_of(annotations.entries, [](const auto& entry) {
    return entry.second == "true" &&
           (entry.first == "storageclass.kubernetes.io/is-default-class" ||
            entry.first == "storageclass.beta.kubernetes.io/is-default-class");
  });
}

template const ObjectType& TypeOf<CsiDriver>();
template const ObjectType& TypeOf<PersistentVolume>();
template const ObjectType& TypeOf<PersistentVolumeClaim>();
template const ObjectType& TypeOf<StorageClass>();
template const ObjectType& TypeOf<VolumeAttachment>();
template const ObjectType& TypeOf<VolumeAttributesClass>();

}  // namespace skiff::api
