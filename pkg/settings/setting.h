#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "pkg/base/time.h"

namespace skiff::settings {

// A file or folder. In a config file, a relative one starts at that file's folder.
struct Path {
  std::string text;
  bool operator==(const Path&) const = default;
};

// As a flag: comma-separated, and repeats accumulate.
using List = std::vector<std::string>;

// As a flag: `resource.group`. In a config file: `{group: …, resource: …}`.
struct GroupResource {
  std::string group;
  std::string resource;
  bool operator==(const GroupResource&) const = default;
};
using ResourceList = std::vector<GroupResource>;

// As a flag, one at a time: `CERT,KEY` or `CERT,KEY:NAME,NAME`. In a config file:
// `{certFile: …, keyFile: …, names: […]}`.
struct NamedCertificate {
  Path cert_file;
  Path key_file;
  List names;
  bool operator==(const NamedCertificate&) const = default;
};
using CertificateList = std::vector<NamedCertificate>;

using Value = std::variant<bool, int, double, Duration, std::string, Path, List, ResourceList,
                           CertificateList>;

// One row of the table that drives flags, config keys, /configz and the reference page.
struct Row {
  std::string_view flag;    // Without dashes in front.
  std::string_view key;     // In the config file, dotted: "endpointSlice.maxEndpointsPerSlice".
  std::string_view preset;  // The default, as it would follow the flag.
  std::string_view help;
  std::optional<double> min;  // Of a number; of a duration, in seconds.
  std::optional<double> max;
  std::string_view choices;  // The allowed values of a string, comma-separated.
  // Its place in the reference's /configz, dotted, if it has one: "Generic.MinResyncPeriod".
  std::string_view configz;
};

// Declared beside the code that reads it:
//   constexpr Setting<int> kWorkers{{.flag = "concurrent-endpoint-syncs", …, .min = 1}};
template <class T>
struct Setting {
  Row row;
};

// A Setting of any type.
struct AnySetting {
  template <class T>
  AnySetting(const Setting<T>& setting) : row(setting.row), type(std::in_place_type<T>) {}

  Row row;
  Value type;  // Only its alternative counts.
};

// The effective value of each setting. Immutable once start-up has filled it.
class Values {
 public:
  // The default, where nothing was set.
  template <class T>
  T Get(const Setting<T>& setting) const {
    return std::get<T>(GetAny(setting));
  }
  Value GetAny(const AnySetting& setting) const;

  template <class T>
  void Set(const Setting<T>& setting, std::type_identity_t<T> value) {
    SetAny(setting, std::move(value));
  }
  void SetAny(const AnySetting& setting, Value value);

 private:
  std::map<std::string_view, Value> by_flag_;
};

}  // namespace skiff::settings
