#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "pkg/base/json_writer.h"
#include "pkg/base/status.h"

// What one kubeconfig file says. Only its form is checked here: an entry that is not in use may be
// one that we could not use.
namespace skiff::client::kubeconfig {

struct Text {
  std::string value;
  std::string place;  // "FILE:LINE: KEY"; of an absent key, the line is its parent's.

  bool given() const { return !value.empty(); }
  Status Refuse(std::string why) const { return Invalid(std::move(why)).In(place); }
};

// A key such as `client-key`, and its twin `client-key-data`.
struct Pem {
  Text path;  // Absolute, like all paths here.
  Text data;  // Decoded from base64; empty where it is none.
  bool has_data = false;

  bool given() const { return path.given() || has_data; }
  const Text& source() const { return has_data ? data : path; }
};

struct Cluster {
  Text server;
  Pem authority;
  Text tls_server_name;
  bool skip_tls_verify = false;
  Text proxy_url;
  bool disable_compression = false;
  std::optional<Json> plugin_config;  // The extension that is meant for an exec plugin.
};

struct Exec {
  Text api_version;
  Text command;
  std::vector<Text> args;
  std::vector<std::pair<Text, Text>> environment;
  Text install_hint;
  Text interactive_mode;
  bool provide_cluster_info = false;
};

struct User {
  Text token;
  Text token_file;
  Pem certificate;
  Pem key;
  std::optional<Exec> exec;
  Text as;
  std::vector<std::pair<std::string, Text>> impersonation;  // By header, but for `as`.
  std::optional<std::string> obsolete_key;                  // Its place.
};

struct Context {
  Text cluster;
  Text user;
  Text ns;
};

struct File {
  bool empty = true;
  Text current_context;
  std::map<std::string, Context> contexts;
  std::map<std::string, Cluster> clusters;
  std::map<std::string, User> users;
};

// An error has the file, the line and the key, and nothing of any value.
Result<File> Read(const std::string& path);

}  // namespace skiff::client::kubeconfig
