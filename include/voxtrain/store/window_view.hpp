// A store's intensities as another plan would have clipped and scaled them.
#pragma once

#include "voxtrain/store/case_source.hpp"

namespace voxtrain {

/// The `stored` channels; but as `wanted`, where a view can show them so.
std::vector<ChannelPlan> channels_as_near_as(const std::vector<ChannelPlan>& wanted,
                                             const std::vector<ChannelPlan>& stored);

/// What the store clipped away stays lost.
std::unique_ptr<CaseSource> with_windows(std::unique_ptr<CaseSource> source,
                                         const std::vector<ChannelPlan>& stored,
                                         const std::vector<ChannelPlan>& seen);

}  // namespace voxtrain
