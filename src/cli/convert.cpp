#include "command.hpp"
#include "voxtrain/image/nifti.hpp"
#include "voxtrain/ingest/cases.hpp"

namespace voxtrain {
namespace {

Outcome run_convert(const Arguments& arguments, Cluster& cluster) {
  const Path output = arguments.operands()[1];
  const bool overwrite = arguments.flag("overwrite");
  const std::string name = lower_case(output.filename().string());
  require<UsageError>(name.ends_with(".nii") || name.ends_with(".nii.gz"), output.string(),
                      ": give a name that ends in .nii or .nii.gz");
  return {cluster.from_root([&] {
    check_replaceable(output, overwrite);
    Scan scan = read_images({.images = {arguments.operands()[0]}}, 0, {});
    heed(scan.warnings, arguments.flag("strict"), arguments.operands()[0]);
    if (output.has_parent_path()) make_folder(output.parent_path());
    write_nifti(output, std::move(scan.channels), NiftiSpace::of(scan.grid));
    return concat("wrote ", output.string(), ": ", show(scan.grid), '\n');
  })};
}

}  // namespace

Command convert_command() {
  return {"convert",
          "INPUT OUTPUT",
          "Write any readable scan as NIfTI, as `pack` sees it",
          "voxtrain convert dicom/patient-7 patient-7.nii.gz",
          {overwrite_option, strict_option},
          run_convert};
}

}  // namespace voxtrain
