#include "pkg/manager/registry.h"

#include "pkg/controller/cleanup/garbagecollector/garbage_collector.h"
#include "pkg/controller/cleanup/namespaces/controller.h"
#include "pkg/controller/cleanup/podgc/controller.h"
#include "pkg/controller/cleanup/ttlafterfinished/controller.h"
#include "pkg/controller/identity/bootstrapsigner/controller.h"
#include "pkg/controller/identity/csrapproving/controller.h"
#include "pkg/controller/identity/csrcleaner/controller.h"
#include "pkg/controller/identity/csrsigning/controller.h"
#include "pkg/controller/identity/legacytokens/controller.h"
#include "pkg/controller/identity/roleaggregation/controller.h"
#include "pkg/controller/identity/rootca/controller.h"
#include "pkg/controller/identity/serviceaccount/controller.h"
#include "pkg/controller/identity/tokencleaner/controller.h"
#include "pkg/controller/identity/tokens/controller.h"
#include "pkg/controller/nodes/ipam/controller.h"
#include "pkg/controller/nodes/nodelifecycle/controller.h"
#include "pkg/controller/nodes/tainteviction/controller.h"
#include "pkg/controller/nodes/ttl/controller.h"
#include "pkg/controller/policy/autoscaler/controller.h"
#include "pkg/controller/policy/disruption/controller.h"
#include "pkg/controller/policy/resourcequota/controller.h"
#include "pkg/controller/services/endpoints/controller.h"
#include "pkg/controller/services/endpointslice/controller.h"
#include "pkg/controller/services/endpointslicemirroring/controller.h"
#include "pkg/controller/services/servicecidr/controller.h"
#include "pkg/controller/storage/attachdetach/controller.h"
#include "pkg/controller/storage/binder/controller.h"
#include "pkg/controller/storage/ephemeral/controller.h"
#include "pkg/controller/storage/expander/controller.h"
#include "pkg/controller/storage/protection/controller.h"
#include "pkg/controller/storage/resourceclaim/controller.h"
#include "pkg/controller/workloads/cronjob/controller.h"
#include "pkg/controller/workloads/daemonset/controller.h"
#include "pkg/controller/workloads/deployment/controller.h"
#include "pkg/controller/workloads/job/controller.h"
#include "pkg/controller/workloads/replicaset/controller.h"
#include "pkg/controller/workloads/statefulset/controller.h"

namespace skiff::manager {

std::vector<controller::Definition> Registry() {
  return {
      // Objects and namespaces
      controller::garbagecollector::Define(),
      controller::namespaces::Define(),

      // Services. Slices route the traffic, so their controller is the first to hear of a pod.
      controller::endpointslice::Define(),
      controller::endpoints::Define(),
      controller::endpointslicemirroring::Define(),
      controller::servicecidr::Define(),

      // Nodes and their pods
      controller::nodelifecycle::Define(),
      controller::tainteviction::Define(),
      controller::podgc::Define(),
      controller::ipam::Define(),
      controller::ttl::Define(),

      // Budgets, quotas and autoscalers
      controller::disruption::Define(),
      controller::resourcequota::Define(),
      controller::autoscaler::Define(),

      // Accounts and roles
      controller::serviceaccount::Define(),
      controller::tokens::Define(),
      controller::legacytokens::Define(),
      controller::rootca::Define(),
      controller::roleaggregation::Define(),

      // Certificates and bootstrap tokens
      controller::csrapproving::Define(),
      controller::csrsigning::Define(),
      controller::csrcleaner::Define(),
      controller::bootstrapsigner::Define(),
      controller::tokencleaner::Define(),

      // Volumes and devices
      controller::binder::Define(),
      controller::protection::DefineForVolumes(),
      controller::protection::DefineForClaims(),
      controller::protection::DefineForAttributesClasses(),
      controller::ephemeral::Define(),
      controller::expander::Define(),
      controller::attachdetach::Define(),
      controller::resourceclaim::Define(),

      // Workloads
      controller::replicaset::Define(),
      controller::replicaset::DefineForReplicationControllers(),
      controller::deployment::Define(),
      controller::job::Define(),
      controller::cronjob::Define(),
      controller::ttlafterfinished::Define(),
      controller::daemonset::Define(),
      controller::statefulset::Define(),
  };
}

}  // namespace skiff::manager
