#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "pkg/base/timer.h"
#include "pkg/controller/control_loop.h"

namespace skiff::controller {

inline constexpr settings::Setting<settings::Path> kRootCaFile{
    {.flag = "root-ca-file",
     .key = "serviceAccounts.rootCAFile",
     .help = "The PEM bundle with which pods verify the API server. A change of the file is "
             "followed. Without it, the kubeconfig's CA.",
     .configz = "SAController.RootCAFile"}};
// In no table: the daemon fills it in from the kubeconfig.
inline constexpr settings::Setting<std::string> kKubeconfigCa{{.flag = "the kubeconfig's CA"}};

// What pods should trust. The process has one view of each file, so that controllers agree, and the
// last good CA outlives them.
class RootCa {
 public:
  // Queues the empty key when the file no longer has that stamp. At rest it wakes no worker.
  class Watch {
   public:
    Watch(std::string path, std::string stamp, Clock& clock, workqueue::WorkQueue& queue);

   private:
    const std::string path_;
    std::string stamp_;
    Timer timer_;
  };

  // Reads the file, for a Definition's `check`.
  static Status Check(const settings::Values& settings);
  // REQUIRES: Check has succeeded.
  RootCa(const settings::Values& settings, Clock& clock);

  // Empty where there is none. Thread-safe.
  Symbol Get() const;

  // Catches up with the file, which may have changed while this process stood by, and starts the
  // loop. From then on its empty key stands for Follow. The result must end before the loop.
  [[nodiscard]] std::unique_ptr<Watch> Start(ControlLoop& loop, const std::stop_token& stop);
  // Looks at the file, and calls `on_change` if the CA is another since the last call.
  workqueue::Outcome Follow(const std::function<void()>& on_change);

 private:
  class File;

  Clock& clock_;
  std::shared_ptr<File> file_;  // Null without the flag.
  Symbol known_;                // As Follow saw it last.
};

}  // namespace skiff::controller
