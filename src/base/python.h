#pragma once

#include <string>

namespace lance_nd {

/// The Python for child processes: the one that LANCE_ND_PYTHON names, the default that was set,
/// the one beside this program, or the one on the PATH.
std::string FindPython();

void SetDefaultPython(std::string program);

}  // namespace lance_nd
