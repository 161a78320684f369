#include "pkg/manager/envtest.h"

#include <map>
#include <string_view>
#include <utility>

#include "pkg/manager/controller_options.h"

namespace skiff::manager {

void ApplyEnvtest(const settings::Table& table,
                  const std::function<bool(const settings::AnySetting&)>& is_set,
                  settings::Values& values) {
  const std::map<std::string_view, settings::Value> defaults{
      {"standalone", true},
      {"leader-elect", false},
      {"secure-port", 0},
      {"kube-api-qps", -1.0},
      {"namespace-deletion-delay", Duration()}};
  for (const settings::AnySetting& setting : table) {
    const auto changed = defaults.find(setting.row.flag);
    if (changed != defaults.end() && !is_set(setting)) values.SetAny(setting, changed->second);
  }

  // The first would find a test's nodes silent, and the second delete the pods of nodes that a test
  // never made. skiff lacks the third. At the end of the list, they leave `*` but can still be
  // named.
  settings::List controllers = values.Get(kControllers);
  controllers.insert(controllers.end(),
                     {"-node-lifecycle-controller", "-pod-garbage-collector-controller",
                      "-validatingadmissionpolicy-status-controller"});
  values.Set(kControllers, std::move(controllers));
}

}  // namespace skiff::manager
