#include "pkg/settings/config_file.h"

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <sstream>

#include "pkg/base/file.h"
#include "pkg/base/strings.h"
#include "pkg/base/yaml_text.h"
#include "pkg/settings/value_text.h"

namespace skiff::settings {
namespace {

constexpr std::string_view kKind = "Configuration";

// Aliases let a short file repeat a long text many times over.
constexpr size_t kMaxItemBytes = 1024;
constexpr size_t kMaxListItems = 10'000;

// The table's dotted names as a tree, in the table's order.
struct Key {
  std::string name;
  const AnySetting* setting = nullptr;  // Null for a section.
  std::vector<Key> children;
};

Key KeyTree(const Table& table, std::string_view Row::* dotted) {
  Key root;
  for (const AnySetting& setting : table) {
    Key* key = &root;
    for (const std::string_view name : Split(setting.row.*dotted, '.')) {
      const auto found = std::ranges::find(key->children, name, &Key::name);
      key = found != key->children.end() ? &*found : &key->children.emplace_back(std::string(name));
    }
    if (key != &root) key->setting = &setting;
  }
  return root;
}

// Notes where the first content after the first document is, which YAML::Load would pass over.
class LaterContent final : public YAML::EventHandler {
 public:
  static std::optional<YAML::Mark> In(const std::string& text) {
    // After a stray comma, yaml-cpp finds empty documents without end.
    constexpr int kMaxDocuments = 100;
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    LaterContent handler;
    while (!handler.found_ && parser.HandleNextDocument(handler)) {
      if (handler.documents_ == kMaxDocuments) return handler.start_;
    }
    return handler.found_;
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    ++documents_;
    start_ = mark;
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                const std::string& /*value*/) override {
    if (documents_ > 1 && !found_) found_ = mark;
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}
  void OnAlias(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}
  void OnSequenceStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/,
                       YAML::anchor_t /*anchor*/, YAML::EmitterStyle::value /*style*/) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                  YAML::EmitterStyle::value /*style*/) override {}
  void OnMapEnd() override {}

 private:
  int documents_ = 0;
  YAML::Mark start_;
  std::optional<YAML::Mark> found_;
};

std::string DidYouMean(std::string_view meant) {
  return meant.empty() ? "" : StrCat("; did you mean ", meant, "?");
}

bool IsShortScalar(const YAML::Node& node) {
  return node.IsScalar() && node.Scalar().size() <= kMaxItemBytes;
}

Result<Value> ReadList(const YAML::Node& node) {
  const Status wrong = Invalid(R"(must be a list of short strings, such as ["a", "b"])");
  if (!node.IsSequence()) return wrong;
  List list;
  for (const YAML::Node& item : node) {
    if (!IsShortScalar(item)) return wrong;
    list.push_back(item.Scalar());
  }
  return Value(std::move(list));
}

Result<Value> ReadResources(const YAML::Node& node) {
  const Status wrong = Invalid("must be a list such as [{group: example.test, resource: widgets}]");
  if (!node.IsSequence()) return wrong;
  ResourceList list;
  for (const YAML::Node& item : node) {
    if (!item.IsMap()) return wrong;
    GroupResource& entry = list.emplace_back();
    std::set<std::string> seen;
    for (const auto& member : item) {
      const std::string& name = member.first.Scalar();
      if (name != "group" && name != "resource") {
        return Invalid(
            StrCat("unknown key ", name, DidYouMean(NearestMatch(name, {"group", "resource"}))));
      }
      if (!seen.insert(name).second) return Invalid(StrCat("repeated key ", name));
      if (!IsShortScalar(member.second) && !member.second.IsNull()) return wrong;
      (name == "group" ? entry.group : entry.resource) = member.second.Scalar();
    }
    if (!CouldBeServed(entry)) return wrong;
  }
  return Value(std::move(list));
}

Result<Value> ReadCertificates(const YAML::Node& node, const std::string& path) {
  const Status wrong =
      Invalid("must be a list such as [{certFile: a.crt, keyFile: a.key, names: [a.test]}]");
  if (!node.IsSequence()) return wrong;
  CertificateList list;
  size_t all_names = 0;
  for (const YAML::Node& item : node) {
    if (!item.IsMap()) return wrong;
    NamedCertificate& entry = list.emplace_back();
    std::set<std::string> seen;
    for (const auto& member : item) {
      const std::string& name = member.first.Scalar();
      if (!seen.insert(name).second) return Invalid(StrCat("repeated key ", name));
      if (name == "certFile" || name == "keyFile") {
        if (!IsShortScalar(member.second)) return wrong;
        (name == "certFile" ? entry.cert_file : entry.key_file).text =
            ResolvePath(member.second.Scalar(), path);
      } else if (name != "names") {
        return Invalid(StrCat("unknown key ", name,
                              DidYouMean(NearestMatch(name, {"certFile", "keyFile", "names"}))));
      } else if (!member.second.IsNull()) {
        all_names += member.second.size();
        if (all_names > kMaxListItems) {
          return Invalid(StrCat("has more than the limit of ", kMaxListItems, " names"));
        }
        Result<Value> names = ReadList(member.second);
        if (!names) return names.error().In("names");
        entry.names = std::get<List>(std::move(*names));
      }
    }
    if (entry.cert_file.text.empty() || entry.key_file.text.empty()) return wrong;
  }
  return Value(std::move(list));
}

Result<Value> ReadValue(const AnySetting& setting, const YAML::Node& node,
                        const std::string& path) {
  const Value& type = setting.type;
  if (node.size() > kMaxListItems) {
    return Invalid(StrCat("has more than the limit of ", kMaxListItems, " items"));
  }
  if (std::holds_alternative<List>(type)) return ReadList(node);
  if (std::holds_alternative<ResourceList>(type)) return ReadResources(node);
  if (std::holds_alternative<CertificateList>(type)) return ReadCertificates(node, path);
  if (!node.IsScalar()) return Invalid("must be a single value, not a list or a section");
  if (std::holds_alternative<Path>(type)) return Value(Path{ResolvePath(node.Scalar(), path)});

  const bool is_bool = std::holds_alternative<bool>(type);
  const bool is_number = std::holds_alternative<int>(type) || std::holds_alternative<double>(type);
  if (node.Tag() == "!" && (is_bool || is_number)) {
    return Invalid(StrCat("must be ", is_bool ? "true or false" : "a number", ", without quotes"));
  }
  if (!is_bool) return ParseValue(setting, node.Scalar());
  if (bool truth = false; YAML::convert<bool>::decode(node, truth)) return Value(truth);
  return Invalid("must be true or false");
}

class Reader {
 public:
  Reader(const Table& table, std::string path) : table_(table), path_(std::move(path)) {}

  Result<std::vector<Assignment>> Read(const std::string& text) {
    try {
      if (const auto later = LaterContent::In(text)) {
        return Invalid("text after the end of the first YAML document").In(Place(*later));
      }
      if (Status read = ReadDocument(YAML::Load(text)); !read.ok()) return read;
      return std::move(assignments_);
    } catch (const YAML::DeepRecursion& error) {
      return Invalid("nested too deeply").In(Place(error.mark));
    } catch (const YAML::Exception& error) {
      const bool star = error.msg == YAML::ErrorMsg::ALIAS_NOT_FOUND;
      return Invalid(StrCat("not valid YAML: ", error.msg,
                            star ? R"(; write "*" in quotes)" : LikelyCause(text)))
          .In(Place(error.mark));
    }
  }

 private:
  std::string Place(const YAML::Mark& mark) const {
    return StrCat(path_, ':', std::max(mark.line, 0) + 1);
  }

  Status ReadDocument(const YAML::Node& document) {
    Key root = KeyTree(table_, &Row::key);
    for (const auto& [name, wanted] : {std::pair("apiVersion", kConfigVersion), {"kind", kKind}}) {
      if (!document.IsMap() || !document[name]) {
        return Invalid(StrCat(name,
                              " is missing: a config file starts with the lines `apiVersion: ",
                              kConfigVersion, "` and `kind: ", kKind, "`"))
            .In(Place(document.Mark()));
      }
      if (const YAML::Node given = document[name]; given.Scalar() != wanted) {
        return Invalid(StrCat(name, ": must be ", wanted, ", not \"", given.Scalar(), '"'))
            .In(Place(given.Mark()));
      }
      root.children.emplace_back(name);
    }
    return ReadSection(root, document, "");
  }

  // Recurses no deeper than the table's keys go.
  Status ReadSection(const Key& section, const YAML::Node& node, const std::string& prefix) {
    std::set<std::string> seen;
    for (const auto& member : node) {
      const std::string& name = member.first.Scalar();
      const std::string origin = StrCat(Place(member.first.Mark()), ": ", prefix, name);
      const auto key = std::ranges::find(section.children, name, &Key::name);
      if (key == section.children.end()) {
        return Invalid(StrCat("unknown key", Suggestion(section, name))).In(origin);
      }
      if (!seen.insert(name).second) return Invalid("repeated key").In(origin);
      if (member.second.IsNull()) continue;
      if (key->setting != nullptr) {
        Result<Value> value = ReadValue(*key->setting, member.second, path_);
        if (!value) return value.error().In(origin);
        assignments_.emplace_back(*key->setting, std::move(*value), origin);
      } else if (!key->children.empty()) {
        if (!member.second.IsMap()) {
          return Invalid(StrCat("must be a section, with keys such as ", key->children[0].name))
              .In(origin);
        }
        Status read = ReadSection(*key, member.second, StrCat(prefix, name, '.'));
        if (!read.ok()) return read;
      }
    }
    return {};
  }

  // A misspelt neighbour; or else a flag's name, or a key at the wrong indentation.
  std::string Suggestion(const Key& section, const std::string& name) const {
    if (name.contains("\u00A0")) return "; it has a no-break space";
    std::vector<std::string> neighbours;
    neighbours.reserve(section.children.size());
    for (const Key& key : section.children) neighbours.push_back(key.name);
    std::vector<std::string_view> elsewhere;
    for (const AnySetting& setting : table_) {
      const Row& row = setting.row;
      if (row.key == name && name.contains('.')) return "; nest the keys, one for each dot";
      const std::string_view last = row.key.substr(row.key.rfind('.') + 1);
      if (!row.key.empty() && (row.flag == name || last == name)) elsewhere.push_back(row.key);
    }
    const std::string near = NearestMatch(name, neighbours);
    return DidYouMean(near.empty() ? Join(elsewhere, " or ") : near);
  }

  const Table& table_;
  const std::string path_;
  std::vector<Assignment> assignments_;
};

// JSON, which is YAML too.
struct ValueWriter {
  Json operator()(bool truth) const { return truth; }
  Json operator()(int number) const { return number; }
  Json operator()(double number) const { return Json::Raw(FormatNumber(number)); }
  Json operator()(Duration duration) const { return FormatDuration(duration); }
  Json operator()(const std::string& text) const { return text; }
  Json operator()(const Path& path) const {
    std::error_code ignored;
    return path.text.empty() ? "" : std::filesystem::absolute(path.text, ignored).string();
  }
  Json operator()(const List& list) const { return Json::ArrayOf(list); }
  Json operator()(const ResourceList& list) const {
    Json array = Json::Array();
    for (const GroupResource& item : list) {
      array.Append(Json::Object({{group_key, item.group}, {resource_key, item.resource}}));
    }
    return array;
  }
  Json operator()(const CertificateList& list) const {
    Json array = Json::Array();
    for (const NamedCertificate& item : list) {
      array.Append(Json::Object({{"certFile", (*this)(item.cert_file)},
                                 {"keyFile", (*this)(item.key_file)},
                                 {"names", (*this)(item.names)}}));
    }
    return array;
  }

  std::string_view group_key = "group";
  std::string_view resource_key = "resource";
};

Json ToJson(const Key& key, const Values& values, const ValueWriter& writer) {
  if (key.setting != nullptr) return std::visit(writer, values.GetAny(*key.setting));
  Json object = Json::Object();
  for (const Key& child : key.children) object.Set(child.name, ToJson(child, values, writer));
  return object;
}

std::string ToYaml(const Key& section, const Values& values, const std::string& indent) {
  std::string out;
  for (const Key& key : section.children) {
    out += StrCat(indent, key.name, ':',
                  key.setting != nullptr ? StrCat(' ', ToJson(key, values, {}).text(), '\n')
                                         : '\n' + ToYaml(key, values, indent + "  "));
  }
  return out;
}

}  // namespace

Result<std::vector<Assignment>> ParseConfig(const Table& table, const std::string& text,
                                            const std::string& path) {
  if (text.size() > kMaxConfigBytes) {
    return Invalid(StrCat(path, ": larger than the limit of ", kMaxConfigBytes >> 20U, " MiB"));
  }
  if (const Status size = CheckYamlTokens(text); !size.ok()) return size.In(path);
  return Reader(table, path).Read(WithLineFeeds(text));
}

std::string PrintConfig(const Table& table, const Values& values) {
  return StrCat("apiVersion: ", kConfigVersion, "\nkind: ", kKind, '\n',
                ToYaml(KeyTree(table, &Row::key), values, ""));
}

Json RenderConfigz(const Table& table, const Values& values) {
  return Json::Object({{"kubecontrollermanager.config.k8s.io",
                        ToJson(KeyTree(table, &Row::configz), values,
                               {.group_key = "Group", .resource_key = "Resource"})},
                       {"skiff", ToJson(KeyTree(table, &Row::key), values, {})}});
}

}  // namespace skiff::settings
