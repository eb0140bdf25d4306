#include "array_file.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/h5/arrays.hpp"

namespace voxtrain {
namespace {

bool is_matlabs(const Path& file) { return lower_case(file.extension().string()) == ".mat"; }

class Hdf5File final : public ArrayFile {
 public:
  Hdf5File(const Path& file, bool is_shared)
      : arrays_(file, is_shared ? h5::File::Access::parallel : h5::File::Access::serial),
        is_from_matlab_(is_matlabs(file)) {}

  [[nodiscard]] std::vector<std::string> datasets() const override {
    std::vector<std::string> names = arrays_.names();
    if (is_from_matlab_)  // its own records
      std::erase_if(names, [](const std::string& name) { return name.starts_with('#'); });
    return names;
  }

  ArrayShape shape_of(const std::string& dataset) override {
    const h5::Dims dims = arrays_.dims(dataset);
    ArrayShape shape{{dims.begin(), dims.end()},
                     arrays_.number_type(dataset),
                     arrays_.attribute(dataset, "spacing"),
                     is_from_matlab_};
    if (is_a_column(dims)) shape.sizes = {shape.sizes[1]};
    if (shape.spacing.empty()) {
      for (const double micrometres : arrays_.attribute(dataset, "element_size_um"))
        shape.spacing.push_back(micrometres / 1000);
    }
    return shape;
  }

  void read(const ArrayName& name, std::span<float> values) override {
    const h5::Dims dims = arrays_.dims(name.dataset);
    if (!name.entry || !is_a_column(dims)) return arrays_.read(name.dataset, name.entry, values);
    std::vector<float>& column = columns_[name.dataset];
    if (column.empty()) {
      std::vector<float> whole(dims[1]);
      arrays_.read(name.dataset, std::nullopt, whole);
      column = std::move(whole);
    }
    values.front() = column.at(*name.entry);
  }

 private:
  /// MATLAB has no vectors, and keeps a column of N as (1, N).
  [[nodiscard]] bool is_a_column(const h5::Dims& dims) const {
    return is_from_matlab_ && dims.size() == 2 && dims[0] == 1;
  }

  h5::Arrays arrays_;
  bool is_from_matlab_;
  std::map<std::string, std::vector<float>> columns_;
};

}  // namespace

std::unique_ptr<ArrayFile> open_hdf5(const Path& file, bool is_shared) {
  require(!is_matlabs(file) || h5::is_foreign(file), file.string(),
          ": is cut short, or in a format of MATLAB's from before 7.3; save it with -v7.3, or as "
          ".npz or NIfTI");
  return std::make_unique<Hdf5File>(file, is_shared);
}

}  // namespace voxtrain
