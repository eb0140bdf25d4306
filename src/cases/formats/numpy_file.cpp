
#include <map>
#include <regex>

#include "array_file.hpp"
#include "numpy_bytes.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/handle.hpp"
#include "voxtrain/base/host.hpp"

namespace voxtrain {
namespace {

class NumpyArray {
 public:
  NumpyArray(std::unique_ptr<NumpyBytes> bytes, std::string source)
      : bytes_(std::move(bytes)), source_(std::move(source)) {
    const std::string header = read_header();
    const auto value_of = [&](const char* key, const char* pattern) {
      std::smatch match;
      std::regex_search(header, match, std::regex(concat('\'', key, "': *", pattern)));
      return match.str(1);
    };
    is_first_fastest_ = value_of("fortran_order", "(True)") == "True";
    for (const std::string& side : split(value_of("shape", R"(\(([\d, L]{0,400})\))"), ',')) {
      if (const std::string digits = trimmed(side.substr(0, side.find('L'))); !digits.empty())
        shape.sizes.push_back(parse_integer(digits).value_or(0));
    }
    const std::string code = value_of("descr", R"('([<>|=][biuf]\d)')");
    if (code.empty()) return;
    type_ = voxel_type_named(concat(code[1] == 'f'   ? "float"
                                    : code[1] == 'i' ? "int"
                                                     : "uint",
                                    8 * (code[2] - '0')));
    if (type_ == nullptr) return;
    shape.type = type_->name;
    is_swapped_ = code[0] == '>';
    auto promised = static_cast<double>(type_->bytes);
    for (const std::int64_t side : shape.sizes) promised *= static_cast<double>(side);
    check(promised <= static_cast<double>(bytes_->size - start_));
  }

  void read(std::optional<std::uint64_t> entry, std::span<float> values) {
    // One checksum covers all the entries.
    if (entry || start_ + values.size() * type_->bytes < bytes_->size) check(bytes_->are_sound());
    if (!is_first_fastest_ || shape.sizes.size() < 2) {
      Bytes stored(values.size() * type_->bytes);
      check(bytes_->read(start_ + entry.value_or(0) * stored.size(), stored));
      return type_->decode(stored.data(), {.swapped = is_swapped_}, values);
    }
    // Each entry is spread over the whole file.
    const std::size_t entries = entry ? shape.sizes.front() : 1;
    if (whole_.empty()) {
      check_memory(static_cast<double>(entries * values.size() * type_->bytes), source_,
                   "reading it");
      Bytes stored(entries * values.size() * type_->bytes);
      check(bytes_->read(start_, stored));
      whole_ = std::move(stored);
    }
    std::vector<float> turned(values.size());
    type_->decode(&whole_[entry.value_or(0) * type_->bytes],
                  {.swapped = is_swapped_, .stride = entries}, turned);
    const std::span sizes = std::span(shape.sizes).subspan(entry ? 1 : 0);
    for (std::size_t i = 0; i < turned.size(); ++i) {
      std::size_t place = 0;
      for (std::size_t rest = i; const std::int64_t side : sizes)
        place = place * side + std::exchange(rest, rest / side) % side;
      values[place] = turned[i];
    }
  }

  ArrayShape shape;

 private:
  void check(bool is_whole) const {
    require(is_whole, source_, ": is cut short or damaged; copy it again");
  }

  std::string read_header() {
    std::array<std::byte, 12> lead{};
    check(bytes_->read(0, lead));
    require(std::memcmp(lead.data(), "\x93NUMPY", 6) == 0, source_,
            ": is not a NumPy array; write it with numpy.save");
    const bool is_short = lead[6] == std::byte{1};
    const std::size_t length = is_short ? load_value<std::uint16_t>(&lead[8], false)
                                        : load_value<std::uint32_t>(&lead[8], false);
    constexpr std::size_t longest = 10'000;  // as in NumPy itself
    check(length <= longest);
    std::string header(length, '\0');
    const std::size_t first = is_short ? 10 : 12;
    start_ = first + length;
    check(start_ <= bytes_->size && bytes_->read(first, std::as_writable_bytes(std::span(header))));
    return header;
  }

  std::unique_ptr<NumpyBytes> bytes_;
  std::string source_;
  std::uint64_t start_ = 0;
  const VoxelType* type_ = nullptr;
  bool is_swapped_ = false;
  bool is_first_fastest_ = false;
  Bytes whole_;
};

class NumpyFile final : public ArrayFile {
 public:
  NumpyFile(const Path& file, bool is_archive) : file_(file) {
    if (!is_archive) {
      arrays_.try_emplace("", bytes_in_file(file), file.string());
      return;
    }
    zip_t* opened = zip_open(file.c_str(), ZIP_RDONLY, nullptr);
    require(opened != nullptr, file.string(),
            ": is cut short, or is not a .npz file; copy it again");
    archive_ = Archive(opened);
  }

  [[nodiscard]] std::vector<std::string> datasets() const override {
    if (!archive_) return {""};
    std::vector<std::string> names;
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive_.get(), 0); ++i) {
      const char* name = zip_get_name(archive_.get(), i, 0);
      if (name != nullptr && Path(name).extension() == ".npy")
        names.push_back(Path(name).replace_extension());
    }
    return names;
  }

  ArrayShape shape_of(const std::string& dataset) override { return array(dataset).shape; }
  void read(const ArrayName& name, std::span<float> values) override {
    array(name.dataset).read(name.entry, values);
  }

 private:
  using Archive = Handle<zip_t*, zip_close>;

  NumpyArray& array(const std::string& dataset) {
    if (const auto found = arrays_.find(dataset); found != arrays_.end()) return found->second;
    zip_stat_t member{};
    require(archive_ && zip_stat(archive_.get(), (dataset + ".npy").c_str(), 0, &member) == 0,
            file_.string(), ": has no array named ", dataset, "; `voxtrain inspect ",
            file_.string(), "` lists them");
    constexpr std::size_t most_open = 64;
    if (arrays_.size() == most_open) arrays_.clear();
    return arrays_
        .try_emplace(dataset, bytes_in_member(archive_.get(), member),
                     concat(file_.string(), ':', dataset))
        .first->second;
  }

  Path file_;
  Archive archive_;
  std::map<std::string, NumpyArray> arrays_;
};

}  // namespace

std::unique_ptr<ArrayFile> open_numpy(const Path& file, bool is_archive) {
  return std::make_unique<NumpyFile>(file, is_archive);
}

}  // namespace voxtrain
