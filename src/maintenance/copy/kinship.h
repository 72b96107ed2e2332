#pragma once

#include "maintenance/copy/destination.h"
#include "maintenance/copy/source_survey.h"

/// Whether a destination's versions came from the source. A cleanup may have removed from the
/// source all that the two once shared.
namespace lance_nd::maintenance {

/// The destination's newest versions that purges of its own have made, ascending. `marks` are those
/// of all its versions.
Result<std::vector<uint64_t>> FindOwnPurges(const VersionMarks& marks, Destination& destination);

/// Refuses unless the destination is an earlier state of the source, apart from damage and from the
/// versions in `own`. `survey` has the versions that the two have in common.
Status CheckKinship(store::Store& source, const table::History& history, const SourceSurvey& survey,
                    const VersionMarks& marks, const VersionMarks& own, Destination& destination);

}  // namespace lance_nd::maintenance
