// Makes a local disk behave like another file system, in the calls that give a file its name.
// tests/python/reliability/test_file_systems.py describes the settings, and the systems they model.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>

#define REAL(name) reinterpret_cast<decltype(&::name)>(dlsym(RTLD_NEXT, #name))

namespace {

int Setting(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? 0 : std::stoi(text);
}

int Fail(int error) {
  errno = error;
  return -1;
}

// Stands for the time that a request is on its way. The test sees us arrive, and lets us through.
void WaitAtGate() {
  const char* gate = std::getenv("MOUNT_GATE");
  if (gate == nullptr) return;
  mkdir((std::string(gate) + "/" + std::to_string(getpid())).c_str(), 0777);
  const std::string signal = std::string(gate) + "/open";
  for (int wait = 0; access(signal.c_str(), F_OK) != 0; ++wait) {
    if (wait == 60'000) std::abort();
    usleep(1000);
  }
}

}  // namespace

extern "C" {

int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) noexcept {
  if (const int error = Setting("MOUNT_LINK_ERROR")) return Fail(error);
  WaitAtGate();
  if (REAL(linkat)(from_folder, from, to_folder, to, flags) != 0) return -1;
  const int error = Setting("MOUNT_ERROR_AFTER_LINK");
  return error == 0 ? 0 : Fail(error);
}

int link(const char* from, const char* to) noexcept {
  return linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

int renameat2(int from_folder, const char* from, int to_folder, const char* to,
              unsigned flags) noexcept {
  if (const int error = Setting("MOUNT_RENAME_ERROR")) return Fail(error);
  if (faccessat(to_folder, to, F_OK, AT_SYMLINK_NOFOLLOW) == 0) return Fail(EEXIST);
  WaitAtGate();
  if (Setting("MOUNT_RENAME_REPLACES") != 0) flags = 0;
  return REAL(renameat2)(from_folder, from, to_folder, to, flags);
}

int fstatfs(int file, struct statfs* info) noexcept {
  const int result = REAL(fstatfs)(file, info);
  info->f_type = std::stol(std::getenv("MOUNT_TYPE"));
  return result;
}

int fstatat(int folder, const char* name, struct stat* info, int flags) noexcept {
  const int result = REAL(fstatat)(folder, name, info, flags);
  if (Setting("MOUNT_NUMBERS_NAMES") != 0) info->st_ino = std::hash<std::string>()(name);
  return result;
}

int fchmod(int file, mode_t mode) noexcept {
  const int error = Setting("MOUNT_CHMOD_ERROR");
  return error == 0 ? REAL(fchmod)(file, mode) : Fail(error);
}

}  // extern "C"
