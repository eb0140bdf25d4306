#include "voxtrain/h5/file.hpp"

#include "support/support.hpp"

namespace voxtrain::testing {
namespace {

constexpr h5::Format format_two{"test table", 2};

Bytes sample_file() {
  h5::File file = h5::File::in_memory(format_two);
  file.write("a/numbers", std::vector<float>{1, 2, 3, 4, 5, 6}, {.dims = {2, 3}});
  file.write("a/none", std::vector<std::int32_t>());
  file.write("names", std::vector<std::string>{"", "Zoë"});
  file.write("plain", std::vector<std::uint8_t>{'r', 'a', 'w'}, {.contiguous = true});
  file.set_text("note", "text");
  file.set_integer("count", -3);
  return file.take_bytes();
}

TEST(Hdf5, GivesBackWhatWasWritten) {
  const Scratch scratch;
  write_atomically(scratch / "a.h5", sample_file());
  const h5::File file = h5::File::open(scratch / "a.h5", {format_two.name, 3}, "");
  EXPECT_EQ(file.members("a"), (std::vector<std::string>{"none", "numbers"}));
  EXPECT_EQ(file.dims("a/numbers"), (h5::Dims{2, 3}));
  EXPECT_EQ(file.read<double>("a/numbers"), (std::vector<double>{1, 2, 3, 4, 5, 6}));
  EXPECT_TRUE(file.read<std::int32_t>("a/none").empty());
  EXPECT_EQ(file.read_texts("names"), (std::vector<std::string>{"", "Zoë"}));
  EXPECT_EQ(concat(file.text("note"), file.integer("count")), "text-3");
  EXPECT_EQ(read_text(scratch / "a.h5").substr(file.offset("plain"), 3), "raw");
  EXPECT_FALSE(file.has("absent"));
}

TEST(Hdf5, RefusesAnotherFormatALaterVersionAndDamageByName) {
  const Bytes image = sample_file();
  const auto open = [](std::span<const std::byte> bytes, const h5::Format& format) {
    return h5::File::from_bytes(bytes, "a.h5", format, "make it again");
  };
  EXPECT_TRUE(fails_with([&] { open(image, {"other", 2}); }, {"a.h5", "but a test table"}));
  EXPECT_THROW(open(image, {format_two.name, 1}), h5::NewerFormat);
  EXPECT_TRUE(fails_with([&] { open(std::span(image).first(image.size() / 2), format_two); },
                         {"a.h5", "make it again"}));
  EXPECT_TRUE(
      fails_with([&] { static_cast<void>(open(image, format_two).dims("absent")); }, {"a.h5"}));
}

}  // namespace
}  // namespace voxtrain::testing
