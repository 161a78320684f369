#pragma once

#include "pkg/api/meta.h"

namespace skiff::api {

// A pod, as the Secrets that it names. For live reads: the cache has no such fields.
struct PodSecrets : Object {
  static inline const Resource kResource{.version = "v1", .plural = "pods", .kind = "Pod"};
  static constexpr bool kJsonOnly = true;  // So the fields need no numbers.

  std::vector<Symbol> names;  // Some are empty.

  static void Describe(auto& f, auto& pod) {
    Object::Describe(f, pod);
    f.Nested(0, "spec", [&](auto& spec) {
      Collect<Reference>(spec, "imagePullSecrets", pod.names);
      Collect<Volume>(spec, "volumes", pod.names);
      for (const char* list : {"containers", "initContainers", "ephemeralContainers"}) {
        Collect<Container>(spec, list, pod.names);
      }
    });
  }
  bool operator==(const PodSecrets&) const = default;

 private:
  using Names = std::vector<Symbol>;

  template <class Item>
  static void Collect(auto& f, std::string_view list, Names& names) {
    std::vector<Item> items;
    f.Field(0, list, items);
    for (const Item& item : items) names.append_range(item.names);
  }

  static void Name(auto& f, std::string_view object, std::string_view field, Names& names) {
    f.Nested(0, object, [&](auto& inner) { inner.Field(0, field, names.emplace_back()); });
  }

  static void NameIn(auto& f, std::string_view object, std::string_view reference, Names& names) {
    f.Nested(0, object, [&](auto& inner) { Name(inner, reference, "name", names); });
  }

  struct Reference {
    Names names;
    static void Describe(auto& f, auto& self) { f.Field(0, "name", self.names.emplace_back()); }
  };

  // An entry of `env`, of `envFrom` or of a projected volume's `sources`.
  struct Source {
    Names names;
    static void Describe(auto& f, auto& self) {
      NameIn(f, "valueFrom", "secretKeyRef", self.names);
      Name(f, "secretRef", "name", self.names);
      Name(f, "secret", "name", self.names);
    }
  };

  struct Container {
    Names names;
    static void Describe(auto& f, auto& self) {
      Collect<Source>(f, "env", self.names);
      Collect<Source>(f, "envFrom", self.names);
    }
  };

  struct Volume {
    Names names;
    static void Describe(auto& f, auto& self) {
      Name(f, "secret", "secretName", self.names);
      Name(f, "azureFile", "secretName", self.names);
      NameIn(f, "csi", "nodePublishSecretRef", self.names);
      for (const char* kind :
           {"cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos"}) {
        NameIn(f, kind, "secretRef", self.names);
      }
      f.Nested(0, "projected", [&](auto& inner) { Collect<Source>(inner, "sources", self.names); });
    }
  };
};

}  // namespace skiff::api
