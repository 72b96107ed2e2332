#pragma once

/// The whole public API of lance-nd-cpp. Later releases only add to it: new calls, new enumerators,
/// and new fields at the end of a struct. What is marked for the library's own use may change.

#include "lance_nd/control.h"
#include "lance_nd/copy.h"
#include "lance_nd/dataset.h"
#include "lance_nd/describe.h"
#include "lance_nd/edit.h"
#include "lance_nd/errors.h"
#include "lance_nd/executor.h"
#include "lance_nd/maintenance.h"
#include "lance_nd/netcdf.h"
#include "lance_nd/query.h"
#include "lance_nd/scanner.h"
#include "lance_nd/stack.h"
#include "lance_nd/storage_options.h"
#include "lance_nd/subsets.h"
#include "lance_nd/table.h"
#include "lance_nd/time_point.h"
#include "lance_nd/verify.h"
#include "lance_nd/versions.h"
#include "lance_nd/writer.h"
