#include "pkg/client/kubeconfig_file.h"

#include <yaml-cpp/yaml.h>

#include "pkg/base/file.h"
#include "pkg/base/json_reader.h"
#include "pkg/base/strings.h"
#include "pkg/base/yaml_text.h"

namespace skiff::client::kubeconfig {
namespace {

// Aliases let a small file stand for a huge one, or for one that contains itself.
constexpr size_t kMaxExpandedBytes = 8 * kMaxFileBytes;
constexpr size_t kBytesPerNode = 64;
constexpr size_t kMaxMergedMaps = 32;
constexpr size_t kMaxKeyBytes = 1024;
constexpr int kMaxExtensionDepth = 32;

struct Reading {
  std::string path;
  Status error;  // The first. After it, every field reads as absent.
  size_t expanded_bytes = 0;
};

// A place in the file. An absent or null one reads as empty.
class Field {
 public:
  Field(Reading& reading, const YAML::Node& node, std::string key, int line)
      : reading_(reading), node_(node), key_(std::move(key)), line_(line) {}

  bool present() const { return reading_.error.ok() && !node_.IsNull(); }

  std::string Place() const {
    return StrCat(reading_.path, ':', line_ + 1, key_.empty() ? "" : ": ", key_);
  }

  void Refuse(std::string why) const {
    if (reading_.error.ok()) reading_.error = Invalid(std::move(why)).In(Place());
  }

  // Those of the map itself first, then those that `<<` merges in.
  std::map<std::string, Field> Members() const {
    std::map<std::string, Field> members;
    std::vector<YAML::Node> maps{node_};
    for (size_t i = 0; i < maps.size() && present(); ++i) {
      if (i > kMaxMergedMaps) Refuse("merges too many maps");
      if (!maps[i].IsMap()) Refuse("expected keys and values");
      if (present()) AddMembers(YAML::Node(maps[i]), /*own=*/i == 0, members, maps);
    }
    return members;
  }

  Field operator[](const std::string& name) const {
    const std::map<std::string, Field> members = Members();
    const auto found = members.find(name);
    return found == members.end() ? Child(name, YAML::Node(), line_) : found->second;
  }

  std::vector<Field> Items() const {
    std::vector<Field> items;
    if (!node_.IsNull() && !node_.IsSequence()) Refuse("expected a list");
    if (!present()) return items;
    for (const YAML::Node& item : node_) {
      Spend(kBytesPerNode + key_.size());
      if (!present()) break;
      items.emplace_back(reading_, item, StrCat(key_, '[', items.size(), ']'), item.Mark().line);
    }
    return items;
  }

  Text AsText() const {
    if (!node_.IsNull() && !node_.IsScalar()) Refuse("expected text");
    Spend(node_.Scalar().size());
    return {.value = present() ? node_.Scalar() : "", .place = Place()};
  }

  Text AsPath() const {
    Text text = AsText();
    text.value = ResolvePath(text.value, reading_.path);
    return text;
  }

  // A bare name is left for PATH.
  Text AsCommand() const { return node_.Scalar().contains('/') ? AsPath() : AsText(); }

  bool AsBool() const {
    bool truth = false;
    if (present() && !YAML::convert<bool>::decode(node_, truth)) Refuse("expected true or false");
    return truth;
  }

  // NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it.
  Json AsJson(int depth = 0) const {
    if (depth > kMaxExtensionDepth) Refuse("is nested too deeply");
    if (!present()) return nullptr;
    if (node_.IsMap()) {
      Json object = Json::Object();
      for (const auto& [name, member] : Members()) object.Set(name, member.AsJson(depth + 1));
      return object;
    }
    if (node_.IsSequence()) {
      Json array = Json::Array();
      for (const Field& item : Items()) array.Append(item.AsJson(depth + 1));
      return array;
    }
    const std::string text = AsText().value;
    // Without quotes, it may be a number or a truth value.
    const bool is_literal = node_.Tag() == "?" && JsonDocument::Parse(text).has_value();
    return is_literal ? Json::Raw(text) : Json(text);
  }

 private:
  Field Child(const std::string& name, const YAML::Node& node, int line) const {
    return {reading_, node, StrCat(key_, key_.empty() ? "" : ".", name), line};
  }

  void Spend(size_t bytes) const {
    reading_.expanded_bytes += bytes;
    if (reading_.expanded_bytes > kMaxExpandedBytes) {
      Refuse(
          StrCat("the file's values expand past the limit of ", kMaxExpandedBytes >> 20U, " MiB"));
    }
  }

  void AddMembers(const YAML::Node& map, bool own, std::map<std::string, Field>& members,
                  std::vector<YAML::Node>& merged) const {
    for (const auto& member : map) {
      const std::string& name = member.first.Scalar();
      const int line = member.first.Mark().line;
      Spend(kBytesPerNode + key_.size() + name.size());
      if (name.size() > kMaxKeyBytes) Refuse("has a key longer than the limit of 1 KiB");
      if (!present()) return;
      if (name != "<<") {
        const auto [first, added] = members.emplace(name, Child(name, member.second, line));
        if (!added && own) {
          // By its line alone: what stands where a key should may be a credential.
          Field(reading_, node_, key_, line)
              .Refuse(StrCat("repeats the key of line ", first->second.line_ + 1));
        }
      } else if (member.second.IsSequence()) {
        Spend(kBytesPerNode * member.second.size());
        for (const YAML::Node& source : member.second) merged.push_back(source);
      } else {
        merged.push_back(member.second);
      }
    }
  }

  Reading& reading_;
  YAML::Node node_;
  std::string key_;
  int line_;  // From 0.
};

Pem ReadPem(const Field& parent, const std::string& key) {
  Pem pem{.path = parent[key].AsPath(), .data = parent[key + "-data"].AsText()};
  pem.has_data = pem.data.given();
  const std::vector<unsigned char> bytes = YAML::DecodeBase64(pem.data.value);
  pem.data.value.assign(bytes.begin(), bytes.end());
  return pem;
}

Context ReadContext(const Field& context) {
  return {.cluster = context["cluster"].AsText(),
          .user = context["user"].AsText(),
          .ns = context["namespace"].AsText()};
}

std::optional<Json> ReadPluginConfig(const Field& cluster) {
  for (const Field& item : cluster["extensions"].Items()) {
    if (item["name"].AsText().value == "client.authentication.k8s.io/exec") {
      return item["extension"].AsJson();
    }
  }
  return std::nullopt;
}

Cluster ReadCluster(const Field& cluster) {
  return {.server = cluster["server"].AsText(),
          .authority = ReadPem(cluster, "certificate-authority"),
          .tls_server_name = cluster["tls-server-name"].AsText(),
          .skip_tls_verify = cluster["insecure-skip-tls-verify"].AsBool(),
          .proxy_url = cluster["proxy-url"].AsText(),
          .disable_compression = cluster["disable-compression"].AsBool(),
          .plugin_config = ReadPluginConfig(cluster)};
}

Exec ReadExec(const Field& field) {
  Exec exec{.api_version = field["apiVersion"].AsText(),
            .command = field["command"].AsCommand(),
            .install_hint = field["installHint"].AsText(),
            .interactive_mode = field["interactiveMode"].AsText(),
            .provide_cluster_info = field["provideClusterInfo"].AsBool()};
  for (const Field& arg : field["args"].Items()) exec.args.push_back(arg.AsText());
  for (const Field& variable : field["env"].Items()) {
    exec.environment.emplace_back(variable["name"].AsText(), variable["value"].AsText());
  }
  return exec;
}

User ReadUser(const Field& field) {
  User user{.token = field["token"].AsText(),
            .token_file = field["tokenFile"].AsPath(),
            .certificate = ReadPem(field, "client-certificate"),
            .key = ReadPem(field, "client-key"),
            .as = field["as"].AsText()};
  if (const Field exec = field["exec"]; exec.present()) user.exec = ReadExec(exec);

  if (Text uid = field["as-uid"].AsText(); uid.given()) {
    user.impersonation.emplace_back("Impersonate-Uid", std::move(uid));
  }
  for (const Field& group : field["as-groups"].Items()) {
    user.impersonation.emplace_back("Impersonate-Group", group.AsText());
  }
  for (const auto& [key, values] : field["as-user-extra"].Members()) {
    for (const Field& value : values.Items()) {
      user.impersonation.emplace_back("Impersonate-Extra-" + UrlEscape(key), value.AsText());
    }
  }

  if (const Field provider = field["auth-provider"]; provider.present()) {
    // The one provider that kubectl still has. It renews this token in the file.
    Text token = provider["name"].AsText().value == "oidc" ? provider["config"]["id-token"].AsText()
                                                           : Text();
    if (!token.given()) user.obsolete_key = provider.Place();
    if (!user.token.given() && token.given()) user.token = std::move(token);
  }
  // Beside a credential that works, a password or a key without its certificate is a leftover.
  if (user.token.given() || user.token_file.given() || user.certificate.given() || user.exec) {
    if (!user.certificate.given()) user.key = {};
    return user;
  }
  for (const char* key : {"password", "username"}) {
    if (const Text text = field[key].AsText(); text.given()) user.obsolete_key = text.place;
  }
  return user;
}

template <class Entry>
std::map<std::string, Entry> ReadNamed(const Field& root, const std::string& kind,
                                       Entry (*read)(const Field&)) {
  std::map<std::string, Entry> entries;
  for (const Field& item : root[kind + "s"].Items()) {
    const Field name = item["name"];
    if (!entries.emplace(name.AsText().value, read(item[kind])).second) {
      name.Refuse(StrCat("a duplicate: an earlier ", kind, " is also named \"",
                         EscapeControls(name.AsText().value), '"'));
    }
  }
  return entries;
}

Result<YAML::Node> Parse(const std::string& text, const std::string& path) {
  if (const Status size = CheckYamlTokens(text); !size.ok()) return size.In(path);
  try {
    return YAML::Load(text);
  } catch (const YAML::Exception& error) {
    // What follows a colon is quoted from the file.
    std::string why = error.msg.substr(0, error.msg.find(": "));
    if (why == YAML::ErrorMsg::BAD_FILE) why = "nested too deeply";
    return Invalid(
        StrCat(path, ':', error.mark.line + 1, ": not valid YAML: ", why, LikelyCause(text)));
  }
}

}  // namespace

Result<File> Read(const std::string& path) {
  const Result<std::string> text = ReadFile(path);
  if (!text) return text.error();
  const Result<YAML::Node> document = Parse(WithLineFeeds(*text), path);
  if (!document) return document.error();

  Reading reading{.path = path};
  const Field root(reading, *document, "", 0);
  for (const auto& [key, only] : {std::pair("apiVersion", "v1"), std::pair("kind", "Config")}) {
    const Text found = root[key].AsText();
    if (found.given() && found.value != only) root[key].Refuse(StrCat("must be ", only));
  }
  File file{.empty = !root.present(),
            .current_context = root["current-context"].AsText(),
            .contexts = ReadNamed(root, "context", ReadContext),
            .clusters = ReadNamed(root, "cluster", ReadCluster),
            .users = ReadNamed(root, "user", ReadUser)};
  if (!reading.error.ok()) return reading.error;
  return file;
}

}  // namespace skiff::client::kubeconfig
