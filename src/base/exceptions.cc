#include "base/exceptions.h"

#include <cxxabi.h>

#include "base/memory.h"

namespace lance_nd {

Status CaughtError() {
  try {
    throw;
  } catch (const abi::__forced_unwind&) {
    throw;  // The thread is being ended, as Python's are at exit.
  } catch (const StatusError& error) {
    return error.status;
  } catch (const std::bad_alloc& error) {
    return OutOfMemory(error);
  } catch (const std::exception& error) {
    return Status::UnknownError(error.what());
  } catch (...) {
    return Status::UnknownError("an exception of an unknown type was thrown");
  }
}

}  // namespace lance_nd
