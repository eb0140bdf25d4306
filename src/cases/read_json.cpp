#include "voxtrain/cases/read_json.hpp"

#include "voxtrain/base/error.hpp"

namespace voxtrain {

void read_json(const std::string& text, const Path& file, const std::set<Json>& wanted,
               const std::function<void(const Json&)>& read) {
  static constexpr int deepest = 32;
  static constexpr int most_entries = 10'000;
  bool is_wanted = true;
  int entries = 0;
  try {
    read(Json::parse(text, [&](int depth, Json::parse_event_t event, const Json& value) {
      require(depth <= deepest, "it is nested over ", deepest, " deep; remove what is not needed");
      const bool is_key = event == Json::parse_event_t::key;
      if (depth == 1 && is_key) is_wanted = wanted.contains(value);
      if (is_wanted && (is_key || event == Json::parse_event_t::object_start))
        require(++entries <= most_entries, "it has over ", most_entries,
                " channels, labels or folds; remove what is not needed");
      return is_wanted || depth != 1 || !is_key;
    }));
  } catch (const Json::exception& error) {
    const std::string cause = error.what();
    fail(file.string(), ": ", abridged(cause.substr(cause.find("] ") + 2), 500),
         "; correct the file");
  } catch (const Error& error) {
    fail(file.string(), ": ", abridged(error.what(), 1000));
  }
}

}  // namespace voxtrain
