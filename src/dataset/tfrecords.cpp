#include "voxtrain/dataset/tfrecords.hpp"

#include "example.pb.h"
#include "voxtrain/base/error.hpp"
#include "voxtrain/dataset/case_names.hpp"
#include "voxtrain/image/voxel_types.hpp"
#include "voxtrain/wire/records.hpp"

namespace voxtrain {
namespace {

bool ends_with_its_checksum(std::span<const std::byte> bytes) {
  return record_checksum(bytes.first(bytes.size() - 4)) ==
         load_value<std::uint32_t>(bytes.last(4).data(), false);
}

/// The next record and its checksum, which is not yet checked; nothing at the end of the file.
std::optional<Bytes> next_record(FileStream& stream) {
  const std::string file = stream.file().string();
  Bytes header;
  stream.extend(header, record_header_bytes);
  if (header.empty()) return std::nullopt;
  require(header.size() == record_header_bytes, file, ": is truncated; copy it again");
  require(ends_with_its_checksum(header), file,
          ": a record's length fails its checksum, so it is damaged or is not a plain or gzip "
          "TFRecord file; copy it again");
  const auto length = load_value<std::uint64_t>(header.data(), false);
  require(length < 1U << 31U, file,
          ": has a record of over 2 GiB, which protobuf cannot read; split the scan");
  Bytes record;
  stream.extend(record, length + record_footer_bytes);
  require(record.size() == length + record_footer_bytes, file, ": is truncated; copy it again");
  return record;
}

class Record {
 public:
  Record(const Bytes& bytes, const Path& file) : file_(file.string()) {
    require(ends_with_its_checksum(bytes), file_,
            ": the record fails its checksum; copy the file again");
    require(
        example_.ParseFromArray(bytes.data(), static_cast<int>(bytes.size() - record_footer_bytes)),
        file_, ": the record is not a tf.train.Example; write it as one");
  }

  /// Empty if `name` is.
  [[nodiscard]] std::string text(const std::string& name) const {
    if (name.empty()) return {};
    const tf::Feature& found = feature(name);
    require(found.strings().value_size() + found.integers().value_size() +
                    found.floats().value_size() ==
                1,
            file_, ": the feature ", name, " must hold a single value; correct dataset.json");
    if (found.has_strings()) {
      std::string text = found.strings().value(0);
      std::ranges::replace(text, '\0', '?');  // which a name in a store cannot hold
      return text;
    }
    return found.has_integers() ? concat(found.integers().value(0))
                                : concat(found.floats().value(0));
  }

  /// `channels` says whether the shape's fourth side, if it has one, applies.
  [[nodiscard]] Scan scan(const RecordLayout& layout, const RecordLayout::Voxels& voxels,
                          bool channels) const {
    std::vector<std::int64_t> sizes;
    for (const double side : numbers(layout.shape))
      sizes.push_back(std::abs(side) < 1e9 ? std::llround(side) : 0);
    if (!channels && sizes.size() > 3) sizes.resize(3);
    tf::Tensor tensor;
    const auto [type, bytes] = values(voxels, tensor);
    if (tensor.has_shape()) sizes.clear();
    for (const auto& side : tensor.shape().side()) sizes.push_back(side.size());
    require(!sizes.empty(), file_,
            R"(: the voxels have no shape; give "shape" under "tfrecords" in dataset.json)");
    std::reverse(sizes.begin(), sizes.begin() + std::min<std::int64_t>(3, std::ssize(sizes)));
    const auto [extent, count] = shape_from(sizes, file_);
    require(bytes.size() == voxtrain::voxels(extent) * count * type->bytes, file_, ": the feature ",
            voxels.feature, " has ", bytes.size(), " bytes, which is not ", show(extent),
            " voxels of ", count, " ", type->name, "; correct its shape or type in dataset.json");

    const std::vector<double> spacing =
        layout.spacing.empty() ? std::vector<double>{1, 1, 1} : numbers(layout.spacing);
    require(spacing.size() == 3, file_, ": the spacing has ",
            counted(std::ssize(spacing), "number"), "; give three");
    Grid grid{extent};
    for (int axis = 0; axis < 3; ++axis) grid.steps[axis][layout.axes[axis] - 'x'] = spacing[axis];
    Scan scan(NiftiSpace::of(grid), type->name, file_);
    if (layout.spacing.empty())
      scan.doubts.push_back(
          doubt_about(file_, Doubt::no_spacing,
                      R"(has no spacing, so 1 mm is assumed; give "spacing" under "tfrecords")"));
    for (int channel = 0; channel < count; ++channel) {
      Volume<float> volume(extent);
      type->decode(&bytes[channel * type->bytes], {.stride = static_cast<std::size_t>(count)},
                   volume.values);
      scan.add(std::move(volume));
    }
    return scan;
  }

 private:
  [[nodiscard]] const tf::Feature& feature(const std::string& name) const {
    std::vector<std::string> names;
    for (const auto& entry : example_.features().entry()) {
      if (entry.key() == name) return entry.value();
      names.push_back(entry.key());
    }
    fail(file_, ": the record has no feature ", name, ", only ", join(names, ", "),
         "; correct dataset.json");
  }

  [[nodiscard]] std::vector<double> numbers(
      const std::vector<RecordLayout::Number>& sources) const {
    std::vector<double> all;
    for (const RecordLayout::Number& source : sources) {
      if (!source.feature) {
        all.push_back(source.constant);
        continue;
      }
      const tf::Feature& found = feature(*source.feature);
      require(found.floats().value_size() + found.integers().value_size() <= 8, file_,
              ": the feature ", *source.feature,
              " is too long for a shape or a spacing; correct dataset.json");
      all.insert(all.end(), found.floats().value().begin(), found.floats().value().end());
      all.insert(all.end(), found.integers().value().begin(), found.integers().value().end());
    }
    return all;
  }

  /// They may lie in `tensor`.
  std::pair<const VoxelType*, std::span<const std::byte>> values(const RecordLayout::Voxels& voxels,
                                                                 tf::Tensor& tensor) const {
    const auto bytes_in = [](const auto& list) {
      return std::as_bytes(std::span(list.data(), list.size()));
    };
    const tf::Feature& found = feature(voxels.feature);
    if (found.has_floats()) return {voxel_type_named("float32"), bytes_in(found.floats().value())};
    if (found.has_integers())
      return {voxel_type_named("int64"), bytes_in(found.integers().value())};
    require(found.strings().value_size() == 1, file_, ": the feature ", voxels.feature,
            " must hold one string of bytes; correct dataset.json");
    if (!voxels.type.empty())
      return {voxel_type_named(voxels.type), bytes_in(found.strings().value(0))};
    static const std::map<int, const char*> tensor_types{
        {1, "float32"}, {2, "float64"},  {3, "int32"},   {4, "uint8"},
        {5, "int16"},   {6, "int8"},     {9, "int64"},   {10, "uint8"},
        {17, "uint16"}, {19, "float16"}, {22, "uint32"}, {23, "uint64"}};
    require(
        tensor.ParseFromString(found.strings().value(0)) && tensor_types.contains(tensor.type()),
        file_, ": the feature ", voxels.feature,
        R"( is not a serialised tensor; if it is raw bytes, give its "image_type" or "mask_type" in dataset.json)");
    return {voxel_type_named(tensor_types.at(tensor.type())), bytes_in(tensor.content())};
  }

  std::string file_;
  tf::Example example_;
};

}  // namespace

void list_records(const Path& file, const RecordLayout& layout, Dataset& found,
                  const KeepAlive& keep_alive) {
  std::string stem = file.filename().string();
  for (const std::string_view ending : {".gz", ".tfrecords", ".tfrecord"}) {
    if (stem.ends_with(ending)) stem.resize(stem.size() - ending.size());
  }
  std::int64_t number = 0;
  const auto own_name = [&] { return concat(stem, '_', zero_padded(number, 6)); };
  try {
    FileStream stream(file);
    for (std::uint64_t offset = 0; const auto bytes = next_record(stream); ++number) {
      try {
        const Record record(*bytes, file);
        const CaseFiles files{
            .name = layout.case_feature.empty() ? own_name() : record.text(layout.case_feature),
            .images = {file},
            .mask = file,
            .class_name = record.text(layout.class_feature),
            .group = record.text(layout.group_feature),
            .record_offset = offset};
        require(is_case_name(files.name), file.string(),
                ": its case cannot name a file; give names without '/'");
        found.cases.push_back(files);
      } catch (const Error& error) {
        found.problems.push_back(concat(own_name(), ": ", error.what()));
      }
      offset += record_header_bytes + bytes->size();
      keep_alive();
    }
  } catch (const Error& error) {
    found.problems.push_back(concat(own_name(), " and any after it: ", error.what()));
  }
}

RecordCase read_record_case(FileStream& stream, const CaseFiles& files,
                            const RecordLayout& layout) {
  stream.seek(files.record_offset);
  const std::optional<Bytes> bytes = next_record(stream);
  if (!bytes) fail(stream.file().string(), ": has changed since it was listed; pack it again");
  const Record record(*bytes, stream.file());
  return {record.scan(layout, layout.image, true),
          layout.mask.feature.empty() ? Scan() : record.scan(layout, layout.mask, false)};
}

}  // namespace voxtrain
