#pragma once

#include <map>
#include <string>

#include "pkg/server/certificates.h"
#include "pkg/server/handler.h"

namespace skiff::server {

struct Request {
  std::string method = "GET";
  std::string path;
  Query query;
  std::multimap<std::string, std::string> headers;  // Their names are in lower case.
  Chain client_chain;                               // Unverified.
};

}  // namespace skiff::server
