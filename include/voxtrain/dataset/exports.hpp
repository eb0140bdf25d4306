// The cases that the series of a DICOM export make. Each is named for its series' UID, so it has
// the same name in every export.
#pragma once

#include "voxtrain/dataset/dataset.hpp"
#include "voxtrain/dicom/archive.hpp"
#include "voxtrain/store/group_key.hpp"

namespace voxtrain {

/// A manifest, as CSV. With `channels`, a row has a series for each, all in one frame of reference;
/// without, each series has a row. Paths start from `folder`, or are whole if that is empty.
std::string manifest_for(const std::vector<ExportedSeries>& all,
                         const std::vector<std::string>& channels, const Path& folder,
                         const GroupKey& key, Doubts& doubts);

/// Of the `cases` that were found in the folder `input`, replaces those that are folders of several
/// series, or of a part of one, by the cases that the series make for these channels.
void expand_exports(std::vector<CaseFiles>& cases, const Path& input,
                    const std::vector<ChannelPlan>& channels, Doubts& doubts);

}  // namespace voxtrain
