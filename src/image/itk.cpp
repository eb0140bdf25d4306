// NRRD, MetaImage, GIPL and TIFF, through ITK's readers.
#include <itkGiplImageIO.h>
#include <itkMetaImageIO.h>
#include <itkNrrdImageIO.h>
#include <itkTIFFImageIO.h>

#include "readers.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/image/voxel_types.hpp"

namespace voxtrain {
namespace {

itk::ImageIOBase::Pointer reader_for(ItkFormat format) {
  switch (format) {
    case ItkFormat::nrrd:
      return itk::NrrdImageIO::New();
    case ItkFormat::meta:
      return itk::MetaImageIO::New();
    case ItkFormat::gipl:
      return itk::GiplImageIO::New();
    default:
      return itk::TIFFImageIO::New();
  }
}

const VoxelType& voxel_type_of(const itk::ImageIOBase& reader, const Path& file) {
  const std::string name = itk::ImageIOBase::GetComponentTypeAsString(reader.GetComponentType());
  const char* kind = name.starts_with("unsigned") ? "uint" : "int";
  const VoxelType* type = voxel_type_named(
      concat(name == "float" || name == "double" ? "float" : kind, 8 * reader.GetComponentSize()));
  if (type == nullptr)
    fail(file.string(), ": its voxels are of type ", name, "; export them as integers or floats");
  return *type;
}

Grid grid_of(const itk::ImageIOBase& reader, const Extent& extent, double unit) {
  Grid grid{extent, from_lps({unit * reader.GetOrigin(0), unit * reader.GetOrigin(1),
                              unit * reader.GetOrigin(2)})};
  for (int axis = 0; axis < 3; ++axis) {
    const std::vector<double> direction = reader.GetDirection(axis);
    const double length = unit * reader.GetSpacing(axis);
    grid.steps[2 - axis] =
        from_lps({length * direction.at(0), length * direction.at(1), length * direction.at(2)});
  }
  return grid;
}

}  // namespace

Scan read_with_itk(const Path& file, ItkFormat format) try {
  itk::Object::GlobalWarningDisplayOff();
  const auto reader = reader_for(format);
  reader->SetFileName(file.string());
  reader->ReadImageInformation();
  std::vector<std::int64_t> sizes;
  itk::ImageIORegion everything(reader->GetNumberOfDimensions());
  for (unsigned axis = 0; axis < reader->GetNumberOfDimensions(); ++axis) {
    sizes.push_back(static_cast<std::int64_t>(reader->GetDimensions(axis)));
    everything.SetSize(axis, reader->GetDimensions(axis));
  }
  const std::size_t components = reader->GetNumberOfComponents();
  if (sizes.size() >= 3 && components != 1) sizes.push_back(static_cast<std::int64_t>(components));
  const auto [extent, channels] = shape_from(sizes, file.string());
  const VoxelType& type = voxel_type_of(*reader, file);
  const std::size_t channel_bytes = voxels(extent) * type.bytes;

  double unit = 1;
  if (format == ItkFormat::nrrd || format == ItkFormat::meta) {
    const TextHeader header(file, format);
    header.check_payload(channels * channel_bytes);
    unit = header.millimetres_per_unit();
  }
  require(format != ItkFormat::gipl ||
              std::filesystem::file_size(file) >= 256 + channels * channel_bytes,
          file.string(), ": is truncated; copy it again");
  Scan scan(NiftiSpace::of(grid_of(*reader, extent, unit)), type.name, file.string());
  const auto bytes = std::make_unique_for_overwrite<std::byte[]>(channels * channel_bytes);
  reader->SetIORegion(everything);
  reader->Read(bytes.get());
  for (int channel = 0; channel < channels; ++channel) {
    Volume<float> volume(extent);
    type.decode(&bytes[channel * (components > 1 ? type.bytes : channel_bytes)],
                {.stride = components}, volume.values);
    scan.add(std::move(volume));
  }
  return scan;
} catch (const itk::ExceptionObject& error) {
  // Its last line is the cause; those before it say how ITK came to it.
  const std::string cause = trimmed(split(trimmed(error.GetDescription()), '\n').back());
  fail(file.string(), ": cannot be read (", cause, "); copy or export it again");
}

std::string itk_version() {
  return concat(ITK_VERSION_MAJOR, '.', ITK_VERSION_MINOR, '.', ITK_VERSION_PATCH);
}

}  // namespace voxtrain
