// Each type that is decoded, and each that is encoded. A pod has pod.cc, which is built for speed.

#include "pkg/api/api_service.h"
#include "pkg/api/codec_templates.h"
#include "pkg/api/deployment.h"
#include "pkg/api/endpoint_slice.h"
#include "pkg/api/endpoints.h"
#include "pkg/api/lease.h"
#include "pkg/api/namespace.h"
#include "pkg/api/node.h"
#include "pkg/api/replica_set.h"
#include "pkg/api/service.h"

namespace skiff::api {

template const ObjectType& TypeOf<ApiService>();
template const ObjectType& TypeOf<CustomResourceDefinition>();
template const ObjectType& TypeOf<Deployment>();
template const ObjectType& TypeOf<EndpointSlice>();
template const ObjectType& TypeOf<Endpoints>();
template const ObjectType& TypeOf<Lease>();
template const ObjectType& TypeOf<Namespace>();
template const ObjectType& TypeOf<Node>();
template const ObjectType& TypeOf<Object>();
template const ObjectType& TypeOf<ReplicaSet>();
template const ObjectType& TypeOf<ReplicationController>();
template const ObjectType& TypeOf<Service>();

template Json ToJson(const EndpointSlice&);
template Json ToJson(const Endpoints&);
template Json ToJson(const Lease&);
template Json ToJson(const Namespace&);
template Json ToJson(const ObjectReference&);
template Json ToJson(const OwnerReference&);
template Json ToJson(const StatusUpdate<Deployment>&);
template Json ToJson(const StatusUpdate<ReplicaSet>&);
template Json ToJson(const StatusUpdate<ReplicationController>&);
template Json ToJson(const Taint&);

}  // namespace skiff::api
