#include "voxtrain/api/convert.hpp"
#include "command.hpp"
#include "reading_options.hpp"

namespace voxtrain {
namespace {

Outcome run_convert(const Arguments& arguments, api::Session& session) {
  api::Conversion job{arguments.operands()[0],       arguments.operands()[1],
                      arguments.text("like"),        arguments.text("dataset-json"),
                      reading_from(arguments, true), scrutiny_from(arguments),
                      arguments.flag("overwrite")};
  job.scrutiny.only_looks = true;
  job.reading.as_suv = {arguments.flag("suv")};
  const std::string name = lower_case(job.output.filename().string());
  require<UsageError>(name.ends_with(".nii") || name.ends_with(".nii.gz"), job.output.string(),
                      ": give a name that ends in .nii or .nii.gz");
  require<UsageError>(
      !arguments.flag("suv") || !(job.like || job.description),
      "--suv is for a scan, and --like and --dataset-json are for a mask; leave one out");
  return {session.cluster.from_root(
      [&] { return concat("wrote ", job.output.string(), ": ", show(api::convert(job)), '\n'); })};
}

}  // namespace

Command convert_command() {
  const Options options{
      {"suv", "", "PET as body-weight SUV"},
      {"like", "SCAN", "INPUT is a mask or contours, to be put on this scan's grid"},
      {"dataset-json", "FILE", "which structures become which labels"},
      overwrite_option,
      strict_option,
      allow_option};
  return {"convert",
          "INPUT OUTPUT",
          "Write any readable scan, mask or contours as NIfTI, as `pack` sees it",
          "voxtrain convert dicom/patient-7 patient-7.nii.gz",
          options + reading_options(),
          run_convert};
}

}  // namespace voxtrain
