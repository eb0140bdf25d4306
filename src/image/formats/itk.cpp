// NRRD, MetaImage and GIPL, through ITK's readers.
#include <itkGiplImageIO.h>
#include <itkMetaImageIO.h>
#include <itkNrrdImageIO.h>

#include "text_header.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/host.hpp"
#include "voxtrain/image/raster.hpp"
#include "voxtrain/image/voxel_types.hpp"

namespace voxtrain {
namespace {

itk::ImageIOBase::Pointer reader_for(ItkFormat format) {
  switch (format) {
    case ItkFormat::nrrd:
      return itk::NrrdImageIO::New();
    case ItkFormat::meta:
      return itk::MetaImageIO::New();
    default:
      return itk::GiplImageIO::New();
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

Scan read_itk_picture(itk::ImageIOBase& reader, const Path& file, ItkFormat format,
                      ScanOptions options) {
  const auto side = [&](unsigned axis) {
    return static_cast<std::int64_t>(reader.GetDimensions(axis));
  };
  require(format != ItkFormat::gipl ||
              std::cmp_greater(std::filesystem::file_size(file), side(0) * side(1)),
          file.string(), ": is truncated; copy it again");
  Raster raster(file, side(1), side(0), static_cast<int>(reader.GetNumberOfComponents()),
                voxel_type_of(reader, file));
  if (format == ItkFormat::nrrd || format == ItkFormat::meta) {
    const TextHeader header(file, format);
    static_cast<void>(header.check_payload(raster.bytes()));
    const double unit = header.millimetres_per_unit();
    options.pixel_spacing = {unit * reader.GetSpacing(1), unit * reader.GetSpacing(1),
                             unit * reader.GetSpacing(0)};
  }
  itk::ImageIORegion everything(2);
  everything.SetSize({reader.GetDimensions(0), reader.GetDimensions(1)});
  reader.SetIORegion(everything);
  Bytes pixels(raster.bytes());
  reader.Read(pixels.data());
  raster.decode(pixels);
  // A last sample that varies may be a band of its own.
  const auto [least, most] = std::ranges::minmax(raster.samples.back().values);
  raster.ends_in_alpha =
      (raster.samples.size() == 2 || raster.samples.size() == 4) && least == most;
  return picture_from(std::move(raster), options);
}

Scan read_with_itk(const Path& file, ItkFormat format, const ScanOptions& options) try {
  itk::Object::GlobalWarningDisplayOff();
  std::optional<TextHeader> header;  // first, since ITK trusts some fields that this checks
  if (format != ItkFormat::gipl) header.emplace(file, format);
  const auto reader = reader_for(format);
  reader->SetFileName(file.string());
  reader->ReadImageInformation();
  if (reader->GetNumberOfDimensions() == 2) return read_itk_picture(*reader, file, format, options);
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
  const std::size_t area = voxels({1, extent[1], extent[2]});
  const std::size_t all_bytes = channels * voxels(extent) * type.bytes;

  const std::uint64_t surplus = header ? header->check_payload(all_bytes) : 0;
  require(format != ItkFormat::gipl || std::filesystem::file_size(file) >= 256 + all_bytes,
          file.string(), ": is truncated; copy it again");
  Scan scan(NiftiSpace::of(grid_of(*reader, extent, header ? header->millimetres_per_unit() : 1)),
            type.name, file.string());
  if (header) {
    scan.segments = header->segments();
    scan.doubts = header->doubts();
  }
  if (surplus >= area * type.bytes) scan.doubts.push_back(surplus_doubt(file, surplus));

  check_memory(static_cast<double>(all_bytes) * reading_factor(type.name), file.string(),
               "reading it");
  const auto bytes = std::make_unique_for_overwrite<std::byte[]>(all_bytes);
  reader->SetIORegion(everything);
  reader->Read(bytes.get());
  const std::size_t channel_step = components > 1 ? 1 : voxels(extent);
  for (int channel = 0; channel < channels; ++channel) {
    auto volume = Volume<float>::unfilled(extent);
    type.decode(&bytes[channel * channel_step * type.bytes], {.stride = components}, volume.values);
    scan.add(std::move(volume));
  }
  return scan;
} catch (const itk::ExceptionObject& error) {
  // Its last line is the cause; those before it say how ITK came to it.
  const std::string cause = trimmed(split(trimmed(error.GetDescription()), '\n').back());
  fail(file.string(), ": cannot be read (", cause, "); copy or export it again");
} catch (const std::logic_error&) {
  fail(file.string(), ": its header is damaged; copy or export it again");
}

template <ItkFormat format>
Scan read_as(const Path& file, const ScanOptions& options) {
  return read_with_itk(file, format, options);
}

}  // namespace

VolumeFormat nrrd_format() { return {{".nrrd", ".nhdr"}, read_as<ItkFormat::nrrd>}; }
VolumeFormat meta_format() { return {{".mha", ".mhd"}, read_as<ItkFormat::meta>}; }
VolumeFormat gipl_format() { return {{".gipl"}, read_as<ItkFormat::gipl>}; }

std::string itk_version() {
  return concat(ITK_VERSION_MAJOR, '.', ITK_VERSION_MINOR, '.', ITK_VERSION_PATCH);
}

}  // namespace voxtrain
