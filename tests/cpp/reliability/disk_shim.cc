// Stands between a process and the files below DISK_ROOT, so that the real local store is tested.
// It appends each change that takes effect to the file DISK_LOG, and with DISK_FAULT="<kind> <N>"
// spoils the Nth call. tests/python/reliability/disk.py describes the kinds.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <string_view>

#define REAL(name) reinterpret_cast<decltype(&::name)>(dlsym(RTLD_NEXT, #name))

namespace {

struct Settings {
  Settings() {
    if (const char* text = std::getenv("DISK_ROOT")) root = text;
    if (const char* text = std::getenv("DISK_LOG")) {
      log = REAL(open)(text, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    }
    if (const char* text = std::getenv("DISK_FAULT")) {
      fault = text;
      fault_call = std::stoi(fault.substr(fault.find(' ')));
      fault.resize(fault.find(' '));
    }
  }

  std::string root, fault;
  int log = -1;
  int fault_call = INT_MAX;
  int calls = 0;
  std::mutex mutex;
};

Settings& State() {
  static auto& settings = *new Settings;
  return settings;
}

std::string PathOf(int descriptor, const char* name = "") {
  if (name == nullptr || name[0] == '/') return name == nullptr ? "" : name;
  char path[PATH_MAX];
  const std::string link = "/proc/self/fd/" + std::to_string(descriptor);
  const ssize_t size = readlink(link.c_str(), path, sizeof path);
  if (size <= 0) return "";
  return std::string(path, size) + (name[0] == '\0' ? "" : "/") + name;
}

bool IsWatched(const std::string& path) {
  return !State().root.empty() && path.starts_with(State().root);
}

void Log(std::string_view event, const std::string& path, std::string_view more = "") {
  const std::string line = std::string(event) + "\t" + path + "\t" + std::string(more) + "\n";
  if (State().log >= 0 && REAL(write)(State().log, line.data(), line.size()) < 0) std::abort();
}

long Fail(int error) {
  errno = error;
  return -1;
}

enum class Effect { kReads, kChanges, kTakesSpace };

// `call(is_short)` makes the real call and logs it. One runs at a time, so the log has their order.
template <typename Call>
long Intercept(std::string_view name, const std::string& path, Effect effect, const Call& call) {
  Settings& state = State();
  const std::scoped_lock lock(state.mutex);
  const bool moves_bytes = name == "write" || name == "pread";
  const bool counts = state.fault == "short"   ? moves_bytes
                      : state.fault == "full"  ? effect == Effect::kTakesSpace
                      : state.fault == "lost"  ? effect != Effect::kReads
                      : state.fault == "taken" ? name == "link"
                                               : true;
  if (!counts || ++state.calls < state.fault_call) return call(false);
  const bool is_first = state.calls == state.fault_call;
  if (is_first) Log("fault", path, name);
  if (state.fault == "full") return is_first && moves_bytes ? call(true) : Fail(ENOSPC);
  if (!is_first) return call(false);
  if (state.fault == "short") return call(true);
  if (state.fault == "kill") _exit(137);
  if (state.fault != "error" && call(false) < 0) return -1;
  return Fail(state.fault == "taken" ? EEXIST : EIO);
}

// For calls whose whole effect is told by their name and path.
template <typename Call>
int Watch(std::string_view name, const std::string& path, Effect effect, const Call& call,
          std::string_view more = "") {
  if (!IsWatched(path)) return call();
  return static_cast<int>(Intercept(name, path, effect, [&](bool) {
    const int result = call();
    if (result >= 0 && effect != Effect::kReads) Log(name, path, more);
    return result;
  }));
}

std::string Hex(const void* bytes, size_t size) {
  std::string text;
  for (const unsigned char byte : std::string_view(static_cast<const char*>(bytes), size)) {
    text += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
  }
  return text;
}

}  // namespace

extern "C" {

int open(const char* path, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  const mode_t mode = va_arg(arguments, mode_t);
  va_end(arguments);
  const bool creates = (flags & O_CREAT) != 0;
  return Watch(creates ? "create" : "open", path, creates ? Effect::kTakesSpace : Effect::kReads,
               [&] { return REAL(open)(path, flags, mode); });
}

ssize_t write(int file, const void* bytes, size_t size) {
  const std::string path = PathOf(file);
  if (!IsWatched(path)) return REAL(write)(file, bytes, size);
  return Intercept("write", path, Effect::kTakesSpace, [&](bool is_short) {
    const ssize_t count = REAL(write)(file, bytes, is_short ? (size + 1) / 2 : size);
    if (count > 0) Log("write", path, Hex(bytes, count));
    return count;
  });
}

ssize_t pread(int file, void* bytes, size_t size, off_t offset) {
  const std::string path = PathOf(file);
  if (!IsWatched(path)) return REAL(pread)(file, bytes, size, offset);
  return Intercept("pread", path, Effect::kReads, [&](bool is_short) {
    return REAL(pread)(file, bytes, is_short ? (size + 1) / 2 : size, offset);
  });
}

// What a flush means is up to the log's reader, so the real disk need not be waited for.
int fsync(int file) {
  const std::string path = PathOf(file);
  if (!IsWatched(path)) return REAL(fsync)(file);
  return Watch("flush", path, Effect::kTakesSpace, [] { return 0; });
}

int fdatasync(int file) { return fsync(file); }

int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) noexcept {
  const auto call = [&] { return REAL(linkat)(from_folder, from, to_folder, to, flags); };
  return Watch("link", PathOf(from_folder, from), Effect::kTakesSpace, call, PathOf(to_folder, to));
}

int rename(const char* from, const char* to) noexcept {
  return Watch("rename", from, Effect::kTakesSpace, [&] { return REAL(rename)(from, to); }, to);
}

int unlinkat(int folder, const char* name, int flags) noexcept {
  return Watch("remove", PathOf(folder, name), Effect::kChanges,
               [&] { return REAL(unlinkat)(folder, name, flags); });
}

int unlink(const char* path) noexcept { return unlinkat(AT_FDCWD, path, 0); }

int rmdir(const char* path) noexcept { return unlinkat(AT_FDCWD, path, AT_REMOVEDIR); }

int mkdir(const char* path, mode_t mode) noexcept {
  return Watch("mkdir", path, Effect::kTakesSpace, [&] { return REAL(mkdir)(path, mode); });
}

int utimensat(int folder, const char* name, const timespec* times, int flags) noexcept {
  return Watch("touch", PathOf(folder, name), Effect::kChanges,
               [&] { return REAL(utimensat)(folder, name, times, flags); });
}

int fstatat(int folder, const char* name, struct stat* info, int flags) noexcept {
  return Watch("stat", PathOf(folder, name), Effect::kReads,
               [&] { return REAL(fstatat)(folder, name, info, flags); });
}

long syscall(long number, ...) noexcept {
  va_list list;
  va_start(list, number);
  long a[6];
  for (long& argument : a) argument = va_arg(list, long);
  va_end(list);
  static const auto real = REAL(syscall);
  const auto call = [&] { return real(number, a[0], a[1], a[2], a[3], a[4], a[5]); };
  if (number != SYS_getdents64) return call();
  return Watch("list", PathOf(static_cast<int>(a[0])), Effect::kReads,
               [&] { return static_cast<int>(call()); });
}

}  // extern "C"
