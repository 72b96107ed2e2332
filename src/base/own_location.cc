#include "base/own_location.h"

#include <dlfcn.h>
#include <link.h>

namespace lance_nd {
namespace {

OwnLocation AskTheLoader() {
  Dl_info info{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&AskTheLoader), &info, reinterpret_cast<void**>(&object),
          RTLD_DL_LINKMAP);
  // The main program has no name here, and its `dli_fname` is only argv[0].
  const bool is_library = object != nullptr && object->l_name[0] != '\0';
  std::error_code ignored;
  const auto file =
      std::filesystem::canonical(is_library ? object->l_name : "/proc/self/exe", ignored);
  return {file.parent_path(), is_library};
}

// Found at load time, since a library's name may be relative to a folder that is left later.
const OwnLocation kOwnLocation = AskTheLoader();

}  // namespace

const OwnLocation& FindOwnLocation() { return kOwnLocation; }

}  // namespace lance_nd
