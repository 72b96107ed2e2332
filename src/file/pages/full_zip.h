#pragma once

#include "file/leaf.h"
#include "file/pages/page.h"

/// The layout that puts each level right before its value. It is slow and large, so we write it
/// only on request, or for a row that no mini-block can hold.
namespace lance_nd::file {

Status EncodeFullZip(const LeafShape& shape, const LeafData& data, EncodedPage& page);

/// Appends all levels and values of the page.
Status DecodeFullZip(const LeafShape& shape, const PageLayout& layout, ByteSpan zipped,
                     LeafData& out);

}  // namespace lance_nd::file
