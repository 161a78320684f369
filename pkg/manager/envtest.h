#pragma once

#include <functional>

#include "pkg/settings/setting.h"
#include "pkg/settings/table.h"

namespace skiff::manager {

inline constexpr settings::Setting<bool> kEnvtest{
    {.flag = "envtest",
     .preset = "false",
     .help = "For a bare API server in tests: run every controller that is safe without kubelets, "
             "with no election, secure port, rate limit or wait before a namespace is emptied."}};

// Changes the defaults as that flag says. What the user has set wins.
void ApplyEnvtest(const settings::Table& table,
                  const std::function<bool(const settings::AnySetting&)>& is_set,
                  settings::Values& values);

}  // namespace skiff::manager
