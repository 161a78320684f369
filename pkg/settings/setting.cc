#include "pkg/settings/setting.h"

#include <glog/logging.h>

#include "pkg/settings/value_text.h"

namespace skiff::settings {

Value Values::GetAny(const AnySetting& setting) const {
  if (const auto found = by_flag_.find(setting.row.flag); found != by_flag_.end()) {
    return found->second;
  }
  const Result<Value> preset = ParseValue(setting, setting.row.preset);
  CHECK(preset) << "the default of --" << setting.row.flag << ": " << preset.error();
  return *preset;
}

void Values::SetAny(const AnySetting& setting, Value value) {
  by_flag_.insert_or_assign(setting.row.flag, std::move(value));
}

}  // namespace skiff::settings
