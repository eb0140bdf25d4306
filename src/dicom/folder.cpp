// Which of a folder's files are the volume. Whatever might have been one of its slices is refused
// or named, since a slice that is lost from either end leaves no gap to notice.
#include <functional>

#include "dicom.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/dicom/series.hpp"

namespace voxtrain {
namespace dicom {
namespace {

using Kind = Header::Kind;

bool are_alike(const Slice& a, const Slice& b) {
  const auto is_close = [](const Point& one, const Point& other) {
    return length(one - other) <= 1e-3 * length(one);
  };
  return a.is_localizer == b.is_localizer && a.rows == b.rows && a.columns == b.columns &&
         is_close(a.along_row, b.along_row) && is_close(a.down_column, b.down_column);
}

bool is_volume(const Stack& stack) { return stack.size() > 2 && !stack.front().is_localizer; }

std::string describe(const Stack& stack) {
  const Point normal = stack.front().normal();
  const int axis = std::ranges::max({0, 1, 2}, {}, [&](int i) { return std::abs(normal[i]); });
  const std::string& number = stack.front().series_number;
  return concat(parse_integer(number) ? "series " + number + " with " : "",
                counted(std::ssize(stack),
                        std::array{"sagittal slice", "coronal slice", "axial slice"}[axis]),
                " of ", stack.front().rows, 'x', stack.front().columns,
                stack.front().is_localizer ? " (a localizer)" : "");
}

/// By number or UID if any has that, and otherwise by description.
void keep_named(std::vector<Stack>& stacks, const std::string& series, const Path& path) {
  const auto is_exactly = [&](const Stack& stack) {
    const auto number = parse_integer(series);
    return stack.front().series == series ||
           (number && number == parse_integer(stack.front().series_number));
  };
  const bool has_exact = std::ranges::any_of(stacks, is_exactly);
  std::vector<std::string> all(stacks.size());
  std::ranges::transform(stacks, all.begin(), describe);
  std::erase_if(stacks, [&](const Stack& stack) {
    return has_exact ? !is_exactly(stack)
                     : lower_case(stack.front().description).find(lower_case(series)) ==
                           std::string::npos;
  });
  require(!stacks.empty(), path.string(), ": has no series that --series names, only ",
          some_of(all, 8), "; `voxtrain inspect` lists them");
}

class Contents {
 public:
  struct WholeTree {};

  Contents(WholeTree /*all*/, const Path& folder, Doubts& doubts) : path_(folder), doubts_(doubts) {
    any_file(folder, deepest_folder, [this](const Path& file) {
      try {
        add(file);
      } catch (const Error& error) {
        doubts_.push_back(doubt_of({}, Doubt::unread_files, error.what()));
      }
      return false;
    });
    join_lone_slices();
  }

  /// All that a folder holds, or that belongs with one of its files.
  Contents(const Path& path, Doubts& doubts) : path_(path), doubts_(doubts) {
    const auto visit = [this](const Path& file) {
      add(file);
      return false;
    };
    if (const auto mark = mark_in(path)) {
      const Path folder = std::filesystem::absolute(path).parent_path();
      const std::vector<Path> files = files_of_series(folder, deepest_folder, *mark);
      require(!files.empty(), path.string(),
              ": its folder has no such series; list the export again with `voxtrain inspect`");
      std::ranges::for_each(files, visit);
      return;
    }
    const bool is_folder = std::filesystem::is_directory(path);
    const Header named = is_folder ? Header() : read_header(path);
    const bool is_one_of_many = !named.slices.empty() && named.slices.front().frames == 1;
    if (is_folder) {
      any_file(path, deepest_folder, visit);
    } else if (is_one_of_many) {
      const Path folder = std::filesystem::absolute(path).parent_path();
      const std::vector<Path> files = files_of_series(folder, 0, mark_of(named.series));
      // So few may be slices that each have a series of their own.
      if (files.size() <= 2) any_file(folder, 0, visit);
      if (files.size() > 2) std::ranges::for_each(files, visit);
    } else {
      add(path);
    }
    join_lone_slices();
    if (!is_one_of_many) return;
    std::erase_if(stacks_, [&](const Stack& stack) {
      return !are_alike(stack.front(), named.slices.front()) ||
             std::ranges::count(stack, named.series, &Slice::series) == 0;
    });
    std::erase_if(others_, [&](const auto& entry) {
      return !entry.second.obstacle.empty() && entry.second.series != named.series;
    });
  }

  Holdings take_holdings() {
    Holdings holdings;
    for (Stack& stack : stacks_) {
      if (stack.size() > 1 && !stack.front().is_localizer)
        holdings.volumes.push_back(std::move(stack));
    }
    for (const auto& [file, header] : others_) {
      if (header.kind == Kind::contours) holdings.contours.push_back(file);
      if (header.is_picture) holdings.pictures.push_back(file);
    }
    return holdings;
  }

  Stack take_volume(const std::string& series) {
    if (stacks_.empty()) fail_without_slices();
    if (!series.empty() && stacks_.size() > 1 && std::ranges::count_if(stacks_, is_volume) != 1) {
      keep_named(stacks_, series, path_);
      std::erase_if(others_, [&](const auto& entry) {
        return entry.second.kind == Kind::volume &&
               entry.second.series != stacks_.front().front().series;
      });
    }
    // Scanners put scouts and single reference images beside a volume.
    const auto is_wanted = [&, any = std::ranges::any_of(stacks_, is_volume)](const Stack& stack) {
      return !any || (stack.size() > 1 && !stack.front().is_localizer);
    };
    const auto spare = std::ranges::stable_partition(stacks_, is_wanted);
    if (spare.begin() - stacks_.begin() > 1) {
      std::vector<std::string> found;
      std::transform(stacks_.begin(), spare.begin(), std::back_inserter(found), describe);
      fail(path_.string(), ": holds ", found.size(),
           " series or orientations, not one volume: ", some_of(found, 8),
           "; choose one with --series, or give one of its files");
    }
    const Slice& sound = stacks_.front().front();
    std::vector<std::string> left_out;
    for (const Stack& stack : spare) {
      const Slice& slice = stack.front();
      if (!slice.is_localizer && (slice.series == sound.series || are_alike(slice, sound)))
        left_out.push_back(slice.file.filename());
    }
    for (const auto& [file, header] : others_) {
      if (might_be_a_slice(file, header, sound)) left_out.push_back(file.filename());
    }
    remark(left_out, Doubt::odd_series, "left out, as not fitting the other slices");
    remark(copies_, Doubt::converted, "left out, as a copy of another slice");
    return std::move(stacks_.front());
  }

 private:
  void add(const Path& file) {
    Header header = read_header(file);
    if (header.kind != Kind::slices) {
      others_.emplace_back(file, std::move(header));
      return;
    }
    const auto [first, is_new] = files_.emplace(
        std::tuple(header.series, header.instance, header.slices.front().position), file);
    if (!is_new && !header.instance.empty() && read_pixels(first->second) == read_pixels(file)) {
      copies_.push_back(file.filename());
      return;
    }
    for (Slice& slice : header.slices) {
      std::vector<std::size_t>& of_series = stacks_of_[slice.series];
      const auto known = std::ranges::find_if(
          of_series, [&](std::size_t index) { return are_alike(stacks_[index].front(), slice); });
      const std::size_t index =
          known != of_series.end() ? *known : of_series.emplace_back(stacks_.size());
      stacks_.resize(std::max(stacks_.size(), index + 1));
      stacks_[index].push_back(std::move(slice));
    }
  }

  /// Some anonymisers give every slice a series of its own.
  void join_lone_slices() {
    if (std::ranges::any_of(stacks_, is_volume)) return;
    std::vector<Stack> joined;
    for (const Stack& stack : stacks_) {
      const auto alike = std::ranges::find_if(
          joined, [&](const Stack& known) { return are_alike(known.front(), stack.front()); });
      if (stack.size() > 1 && !stack.front().is_localizer) return;
      Stack& whole = alike == joined.end() ? joined.emplace_back() : *alike;
      whole.insert(whole.end(), stack.begin(), stack.end());
    }
    if (std::ranges::none_of(joined, is_volume)) return;
    stacks_ = std::move(joined);
    doubts_.push_back(
        doubt_about(path_, Doubt::odd_series,
                    "each slice has its own SeriesInstanceUID; they are taken for one series"));
  }

  [[noreturn]] void fail_without_slices() const {
    for (const auto& [file, header] : others_) {
      require(header.kind != Kind::contours, path_.string(),
              ": holds contours, not a scan; give it as a mask");
      require(!header.is_picture, path_.string(),
              ": holds 2-D images, not a volume; give each of its files as a case");
      require(header.obstacle.empty(), path_.string(), ": its DICOM images are ", header.obstacle,
              "; convert them to NIfTI with another tool");
    }
    fail(path_.string(),
         ": is not a scan in a format that voxtrain reads; give NIfTI, NRRD, MetaImage, DICOM, "
         "TIFF, PNG, JPEG or BMP");
  }

  /// Refuses a file that surely is one.
  static bool might_be_a_slice(const Path& file, const Header& header, const Slice& sound) {
    require(header.kind != Kind::volume, file.string(), ": is a DICOM image ",
            header.obstacle.starts_with("a ") ? "that is " : "", header.obstacle,
            ", beside another series; put the one you want in a folder of its own, or give one of "
            "its files");
    const bool is_of_series = !header.series.empty() && header.series == sound.series;
    require(!is_of_series || header.kind != Kind::unplaced || !header.is_original, file.string(),
            ": is a slice ", header.obstacle, "; export the series again");
    if (header.kind >= Kind::other) return is_of_series;
    // An ending of digits is the end of a UID, or a slice's number.
    const auto ending_of = [](const Path& path) {
      const std::string ending = lower_case(path.extension().string());
      return ending.find_first_not_of(".0123456789") == std::string::npos ? "" : ending;
    };
    if (file.parent_path() != sound.file.parent_path() || ending_of(file) != ending_of(sound.file))
      return false;
    require(header.kind != Kind::remnant, file.string(),
            std::filesystem::is_empty(file) ? ": is empty" : ": is cut short or wiped",
            "; copy it again, or remove it if it is no slice");
    return !ending_of(file).empty() ||
           file.filename().string().find_first_of("0123456789") != std::string::npos;
  }

  void remark(const std::vector<std::string>& files, Doubt::Kind kind, const char* fate) {
    if (!files.empty()) doubts_.push_back(doubt_about(path_, kind, some_of(files), ": ", fate));
  }

  Path path_;
  Doubts& doubts_;
  std::vector<Stack> stacks_;
  std::map<std::string, std::vector<std::size_t>>
      stacks_of_;  ///< by series, while they are added to
  std::vector<std::pair<Path, Header>> others_;
  std::map<std::tuple<std::string, std::string, Point>, Path> files_;
  std::vector<std::string> copies_;
};

}  // namespace

Stack find_stack(const Path& path, const std::string& series, Doubts& doubts) {
  return Contents(path, doubts).take_volume(series);
}

Holdings find_holdings(const Path& folder, Doubts& doubts) {
  return Contents(Contents::WholeTree(), folder, doubts).take_holdings();
}

}  // namespace dicom

bool holds_dicom(const Path& path) {
  using dicom::Kind;
  const bool is_folder = std::filesystem::is_directory(path);
  const auto is_image = [&](const Path& file) {
    try {
      return dicom::read_header(file).kind >= (is_folder ? Kind::unplaced : Kind::volume);
    } catch (const Error&) {
      return true;  // reading it will say what is wrong
    }
  };
  return is_folder ? dicom::any_file(path, dicom::deepest_folder, is_image)
                   : std::filesystem::is_regular_file(path) && is_image(path);
}

bool is_dicom_picture(const Path& file) try {
  std::error_code unreadable;
  return std::filesystem::is_regular_file(file, unreadable) && dicom::read_header(file).is_picture;
} catch (const Error&) {
  return lower_case(file.extension().string()) == ".dcm";  // reading it will say what is wrong
}

}  // namespace voxtrain
