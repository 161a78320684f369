#pragma once

// Claims and volumes for the tables, each as a list of edits to one that would bind.

#include <functional>
#include <memory>
#include <vector>

#include "pkg/controller/storage/binder/plan.h"

namespace skiff::controller::binder {

inline constexpr const char* kRwo = "ReadWriteOnce";
inline constexpr const char* kRwx = "ReadWriteMany";

template <class T>
using Edits = std::vector<std::function<void(T&)>>;

template <class T, class Field>
std::function<void(T&)> With(Field T::* field, const std::type_identity_t<Field>& value) {
  return [=](T& object) { object.*field = value; };
}
inline auto Called(const Symbol& name) {
  return [=](auto& object) { object.meta.name = name; };
}
inline auto Annotated(const Symbol& key, const Symbol& value = "yes") {
  return [=](auto& object) { object.annotations = object.annotations.With(key, value); };
}
inline auto Phase(const Symbol& phase) {
  return [=](auto& object) { object.phase = phase; };
}
inline auto Modes(const SharedList<Symbol>& modes) {
  return [=](auto& object) { object.access_modes = modes; };
}
inline auto Terminating() {
  return [](auto& object) { object.meta.deletion_time = Time(); };
}
inline auto Size(const Symbol& size) { return With(&Volume::capacity, {size}); }
inline auto Request(const Symbol& size) { return With(&Claim::request, {size}); }
inline auto For(const Symbol& uid, const Symbol& name = "data") {
  return With(&Volume::claim, api::ClaimReference{.ns = "shop", .name = name, .uid = uid});
}

// "shop/data", with the UID "uid".
inline api::Ptr<Claim> AClaim(const Edits<Claim>& edits = {}) {
  auto claim = std::make_shared<Claim>();
  claim->meta = {.ns = "shop", .name = "data", .uid = "uid"};
  claim->access_modes = {kRwo};
  claim->request = {"1Gi"};
  claim->storage_class_name = "fast";
  claim->phase = "Pending";
  for (const auto& edit : edits) edit(*claim);
  return claim;
}

// "disk", which is free.
inline api::Ptr<Volume> AVolume(const Edits<Volume>& edits = {}) {
  auto volume = std::make_shared<Volume>();
  volume->meta.name = "disk";
  volume->access_modes = {kRwo};
  volume->capacity = {"1Gi"};
  volume->storage_class_name = "fast";
  volume->reclaim_policy = "Retain";
  volume->source = "csi";
  volume->phase = "Available";
  for (const auto& edit : edits) edit(*volume);
  return volume;
}

}  // namespace skiff::controller::binder
