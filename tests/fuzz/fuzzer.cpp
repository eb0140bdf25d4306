// libFuzzer's entry points. FUZZ_TARGET names the reader, and FUZZ_FOLDER is where it works.
#include <cstdlib>
#include <fstream>
#include <iostream>

#include "targets.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/host.hpp"

namespace voxtrain::testing {
namespace {

struct Fuzzing {
  Fuzzing() {
    for (const char* part : {"files", "corpus"}) make_folder(folder / part);
    target = fuzz_target(environment("FUZZ_TARGET").value_or(""), folder / "files", cluster);
    for (int i = 0; const std::string& seed : target.seeds)
      write_atomically(folder / "corpus" / concat("seed-", i++), seed);
  }

  void try_on(const std::string& bytes) const {
    const Path file = folder / "files" / target.file;
    remove_quietly(file);  // a file system may flush one that is written over
    std::ofstream(file, std::ios::binary) << target.wrap(bytes);
    try {
      target.read(file);
    } catch (const Error& error) {
      if (std::string_view(error.what()).find(folder.string()) != std::string_view::npos) return;
      std::cerr << "this error does not name its file: " << error.what() << '\n';
      std::abort();
    }
  }

  MpiSession session;
  Cluster cluster;
  Path folder = environment("FUZZ_FOLDER").value_or(".");
  FuzzTarget target;
};

const Fuzzing* fuzzing = nullptr;  // never ended, since libFuzzer leaves by any way

}  // namespace
}  // namespace voxtrain::testing

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*words*/) {
  voxtrain::testing::fuzzing = new voxtrain::testing::Fuzzing();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  voxtrain::testing::fuzzing->try_on({bytes, bytes + size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
