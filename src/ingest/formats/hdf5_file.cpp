#include "array_file.hpp"
#include "voxtrain/h5/arrays.hpp"

namespace voxtrain {
namespace {

class Hdf5File final : public ArrayFile {
 public:
  Hdf5File(const Path& file, bool is_shared)
      : arrays_(file, is_shared ? h5::File::Access::parallel : h5::File::Access::serial) {}

  [[nodiscard]] std::vector<std::string> datasets() const override { return arrays_.names(); }

  ArrayShape shape_of(const std::string& dataset) override {
    const h5::Dims dims = arrays_.dims(dataset);
    ArrayShape shape{{dims.begin(), dims.end()},
                     arrays_.number_type(dataset),
                     arrays_.attribute(dataset, "spacing")};
    if (shape.spacing.empty()) {
      for (const double micrometres : arrays_.attribute(dataset, "element_size_um"))
        shape.spacing.push_back(micrometres / 1000);
    }
    return shape;
  }

  void read(const ArrayName& name, std::span<float> values) override {
    arrays_.read(name.dataset, name.entry, values);
  }

 private:
  h5::Arrays arrays_;
};

}  // namespace

std::unique_ptr<ArrayFile> open_hdf5(const Path& file, bool is_shared) {
  return std::make_unique<Hdf5File>(file, is_shared);
}

}  // namespace voxtrain
