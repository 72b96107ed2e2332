#pragma once

#include "table/manifest.h"

/// Which of Lance's optional features we can work with. What we cannot, we refuse by name.
namespace lance_nd::table {

Status CheckReadable(const Manifest& manifest);
Status CheckWritable(const Manifest& manifest);

/// Sets the flags that follow from the fragments.
void UpdateFlags(Manifest& manifest);

/// Of the data files that this table takes: 1 for 2.1, 2 for 2.2.
int FileMinorVersion(const Manifest& manifest);

}  // namespace lance_nd::table
