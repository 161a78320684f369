#include "pkg/api/codec_templates.h"
#include "pkg/api/networking/service_cidr.h"

namespace skiff::api {

template const ObjectType& TypeOf<IpAddress>();
template const ObjectType& TypeOf<ServiceCidr>();

}  // namespace skiff::api
