#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lance_nd::read {

/// Appends what an encoding record says of the decoded values. It leaves out the fixes, a chunk's
/// position, and the *codings*: packings and reference dates, which many archives choose anew for
/// each file. Records with the same gist have as many codings, in the same order.
///
/// This looks at the text as we write it, since parsing a record for each row would take most of
/// the time of opening a cube. Another writer's text may keep more in its gist, which does no harm.
void AppendRecordGist(std::string_view record, std::string& gist,
                      std::vector<std::string_view>& codings);

}  // namespace lance_nd::read
