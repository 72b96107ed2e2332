#include "base/python.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

namespace lance_nd {
namespace {

std::string& DefaultPython() {
  static std::string program;
  return program;
}

}  // namespace

std::string FindPython() {
  const char* chosen = std::getenv("LANCE_ND_PYTHON");
  if (chosen != nullptr && chosen[0] != '\0') return chosen;
  if (!DefaultPython().empty()) return DefaultPython();
  // In a virtual environment, Python lies beside the name by which this program was called.
  const auto* program =
      reinterpret_cast<const char*>(getauxval(AT_EXECFN));  // NOLINT(*-int-to-ptr)
  const std::string beside = std::filesystem::path(program).replace_filename("python3");
  return access(beside.c_str(), X_OK) == 0 ? beside : "python3";
}

void SetDefaultPython(std::string program) { DefaultPython() = std::move(program); }

}  // namespace lance_nd
