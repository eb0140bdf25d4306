#include "voxtrain/store/shard.hpp"

#include <algorithm>
#include <fstream>

namespace voxtrain {
namespace {

constexpr h5::Format shard_format{"voxtrain store shard", 1};

std::string dataset_of(const std::string& case_name, const char* part) {
  return concat("/cases/", case_name, '/', part);
}

/// Images have an axis for channels in front; masks have none.
template <class Voxel>
h5::Dims dims_of(std::size_t channel, const Extent& extent) {
  h5::Dims dims(extent.begin(), extent.end());
  if (std::is_same_v<Voxel, Half>) dims.insert(dims.begin(), channel);
  return dims;
}

}  // namespace

ShardWriter::ShardWriter(const StoreIndex& store, int shard)
    : store_(store),
      shard_(shard),
      draft_(store.storage->draft(shard_name(shard))),
      own_{.identity = store.identity, .plan = store.plan, .folds = store.folds},
      file_(h5::File::create(draft_, shard_format)) {}

ShardWriter::~ShardWriter() { remove_quietly(draft_); }

template <class Voxel>
void ShardWriter::write_volume(const std::string& name, std::span<const Voxel> volume,
                               const Extent& extent, const char* description,
                               std::vector<ChunkRow>& table) {
  const ChunkGrid grid(extent);
  const std::size_t channels = volume.size() / voxels(extent);
  h5::RawChunks chunks =
      file_.create_chunked(name, h5::type_of<Voxel>(), dims_of<Voxel>(channels, grid.chunk()),
                           {.dims = dims_of<Voxel>(channels, extent), .description = description});
  std::vector<ChunkRow> rows;
  for (std::int64_t index = 0; index < grid.count(); ++index) {
    const Bytes encoded = encode_chunk(deflater_, grid, index, volume);
    chunks.write(dims_of<Voxel>(0, grid.box(index).start), encoded);
    rows.push_back(
        {.bytes = static_cast<std::uint32_t>(encoded.size()), .checksum = checksum(encoded)});
  }
  const std::vector<h5::ChunkPlace> places = chunks.places();
  require(std::ranges::equal(rows, places, {}, &ChunkRow::bytes, &h5::ChunkPlace::bytes),
          draft_.string(), ": HDF5 lists other chunks than were written");
  for (std::size_t i = 0; i < rows.size(); ++i)
    table.push_back({places[i].offset, rows[i].bytes, rows[i].checksum});
}

void ShardWriter::add(std::size_t index, const PackedCase& packed, const Doubts& doubts) {
  const std::string& name = store_.names[index];
  CaseRow row = store_.rows[index];
  std::vector<ChunkRow> chunks;
  write_volume<Half>(dataset_of(name, "image"), packed.image, packed.geometry.extent,
                     "Resampled and normalised: channel, z, y, x", chunks);
  const auto& task = part_of<StoreTask>(store_.task());
  for (const TargetVolume& volume : task.volumes())
    write_volume<Label>(dataset_of(name, volume.name), (packed.*volume.labels).values,
                        packed.geometry.*volume.extent, volume.description, chunks);
  task.copy_entry(store_, index, own_);
  file_.write(
      dataset_of(name, "chunks"), chunks,
      {.description = "Byte range and CRC-32 of each chunk of image, mask and original_mask",
       .contiguous = true});
  file_.write(dataset_of(name, "foreground"), packed.foreground,
              {.description = "A sample of each label's voxels in mask", .contiguous = true});

  row.geometry = packed.geometry;
  row.shard = shard_;
  row.tables_checksum = checksum(packed.foreground, checksum(chunks));
  row.chunks_offset = file_.offset(dataset_of(name, "chunks"));
  row.chunks_count = chunks.size();
  row.foreground_offset = file_.offset(dataset_of(name, "foreground"));
  row.foreground_count = packed.foreground.size();
  own_.names.push_back(name);
  own_.rows.push_back(row);
  own_.doubts.insert(own_.doubts.end(), doubts.begin(), doubts.end());
}

StoreIndex ShardWriter::finish() {
  own_.write_to(file_);
  file_.close();
  require(store_.storage->publish_new(shard_name(shard_)), store_.folder.string(),
          ": another job is writing to the store, so this one has changed nothing; run the command "
          "again when that has ended");
  if (is_remote(store_.folder)) {
    h5::File note = h5::File::in_memory(shard_format);
    own_.write_to(note);
    store_.storage->put(shard_note_name(shard_), note.take_bytes());
  }
  return own_;
}

std::string shard_note_name(int shard) { return '.' + shard_name(shard) + ".rows"; }

StoreIndex read_shard_index(const StoreIndex& store, int shard) {
  const Path path = store.folder / shard_name(shard);
  const char* remedy = "remove it and pack again";
  if (!is_remote(path))
    return StoreIndex::read_from(h5::File::open(path, shard_format, remedy), store.folder);
  std::optional<Bytes> image = store.storage->fetch(shard_note_name(shard));
  if (!image) image = store.storage->fetch(shard_name(shard));
  return StoreIndex::read_from(
      h5::File::from_bytes(image.value_or(Bytes()), path, shard_format, remedy), store.folder);
}

bool is_sound_shard(const StoreIndex& own, const std::function<void()>& between_cases) {
  std::ifstream file(own.folder / shard_name(own.rows.front().shard), std::ios::binary);
  const auto read = [&]<class Row>(Row /*tag*/, std::uint64_t offset, std::uint64_t count) {
    std::vector<Row> rows(count);
    if (count > 0)
      file.seekg(static_cast<std::streamoff>(offset))
          .read(reinterpret_cast<char*>(rows.data()),
                static_cast<std::streamsize>(count * sizeof(Row)));
    return rows;
  };
  return std::ranges::all_of(own.rows, [&](const CaseRow& row) {
    between_cases();
    const auto chunks = read(ChunkRow(), row.chunks_offset, row.chunks_count);
    const auto foreground = read(ForegroundRow(), row.foreground_offset, row.foreground_count);
    return checksum(foreground, checksum(chunks)) == row.tables_checksum &&
           std::ranges::all_of(chunks, [&](const ChunkRow& chunk) {
             return checksum(read(std::byte(), chunk.offset, chunk.bytes)) == chunk.checksum;
           });
  });
}

void CaseReader::seek(std::size_t index) {
  const CaseRow& row = index_.rows[index];
  if (shard_ != row.shard) {
    const Path path = index_.folder / shard_name(row.shard);
    const char* remedy = damaged_shard_remedy;
    file_ = std::make_unique<h5::File>(
        h5::File::open(path, shard_format, remedy, h5::File::Access::parallel));
    require(file_->text("identity") == index_.shard_identities[row.shard], path.string(),
            ": belongs to another store; ", remedy);
    shard_ = row.shard;
  }
  name_ = index_.names[index];
  chunks_ = file_->read<ChunkRow>(dataset_of(name_, "chunks"));
  foreground_ = file_->read<ForegroundRow>(dataset_of(name_, "foreground"));

  if (checksum(foreground_, checksum(chunks_)) != row.tables_checksum ||
      chunks_.size() != row.chunks_count || foreground_.size() != row.foreground_count) {
    file_->fail_as_damaged(concat("the tables of case ", name_, " fail their checksum"));
  }
}

template <class Voxel>
void CaseReader::read_volume(const char* name, const Extent& extent, std::size_t first_chunk,
                             std::span<Voxel> volume) {
  const ChunkGrid grid(extent);
  const h5::RawChunks chunks = file_->open_chunked(dataset_of(name_, name));
  Bytes shuffled(volume.size_bytes() / voxels(extent) * voxels(grid.chunk()));
  for (std::int64_t index = 0; index < grid.count(); ++index) {
    const ChunkRow& row = chunks_[first_chunk + index];
    const Bytes encoded = chunks.read(dims_of<Voxel>(0, grid.box(index).start), row.bytes);
    if (checksum(encoded) != row.checksum || !inflater_.zlib(encoded, shuffled))
      file_->fail_as_damaged(concat("the ", name, " of case ", name_, " fails its checksum"));
    copy_from_chunk(grid, index, shuffled, {.extent = extent}, volume.data());
  }
}

void CaseReader::read(std::size_t index, std::span<Half> image, std::span<Label> mask,
                      std::span<ForegroundRow> foreground) {
  seek(index);
  const Extent& extent = index_.rows[index].geometry.extent;
  read_volume("image", extent, 0, image);
  if (!mask.empty()) read_volume("mask", extent, ChunkGrid(extent).count(), mask);
  std::ranges::copy(foreground_, foreground.begin());
}

}  // namespace voxtrain
