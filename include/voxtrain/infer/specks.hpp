#pragma once

#include "voxtrain/infer/mask_builder.hpp"
#include "voxtrain/plan/data_plan.hpp"

namespace voxtrain {

/// What one label of a mask has lost.
struct Dropped {
  int value = 0;
  int pieces = 0;
  double millilitres = 0;
};

/// Makes the specks background, and then drops the pieces that the plan's post-processing does not
/// keep; a region's become the region around them. If the prediction has its uncertainty, that and
/// its confidence become those of the new mask.
std::vector<Dropped> drop_specks(Segmented& predicted, const DataPlan& plan,
                                 const std::vector<SpeckRule>& rules, const Spacing& spacing);

}  // namespace voxtrain
