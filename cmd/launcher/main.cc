// The package's bin/skiff. A dynamic program names its loader by an absolute path, which a package
// that may lie anywhere does not have. This static one finds the bundled loader and becomes it.

#include <sys/auxv.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace {

int Fail(const std::string& path) {
  std::perror(("skiff: cannot run " + path).c_str());
  return EXIT_FAILURE;
}

}  // namespace

int main(int argc, char** argv) {
  // Unlike /proc/self/exe this needs no mount, and unlike argv[0] it is always a path.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* started_as = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  const char* self = realpath(started_as, nullptr);
  if (self == nullptr) return Fail(started_as);
  std::string folder = self;
  folder.replace(folder.rfind('/'), std::string::npos, "/../lib/skiff/");

  // A link to the loader: the kernel names the process after it.
  const std::string loader = folder + "skiff";
  const std::string program = folder + "skiff.bin";
  std::vector<const char*> arguments = {loader.c_str(), "--inhibit-cache", "--argv0", argv[0],
                                        program.c_str()};
  arguments.insert(arguments.end(), argv + 1, argv + argc + 1);
  execv(loader.c_str(), const_cast<char* const*>(arguments.data()));
  return Fail(loader + " (link to bin/skiff; a copy cannot find its libraries)");
}
