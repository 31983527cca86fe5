// A vector whose indices are checked, since most of them come from the model.
#ifndef MLC_FRONTEND_BUILDER_LIST_H
#define MLC_FRONTEND_BUILDER_LIST_H

#include "frontend/builder/errors.h"

#include <algorithm>
#include <vector>

namespace mlc::importer {

template <typename T>
class List : public std::vector<T> {
  using Base = std::vector<T>;

public:
  using Base::Base;

  [[nodiscard]] int64_t size() const { return static_cast<int64_t>(Base::size()); }
  T &operator[](int64_t i) { return Base::operator[](checked(i, size() - 1)); }
  const T &operator[](int64_t i) const { return Base::operator[](checked(i, size() - 1)); }
  T &back() { return (*this)[size() - 1]; }
  [[nodiscard]] const T &back() const { return (*this)[size() - 1]; }
  [[nodiscard]] bool contains(const T &item) const { return indexOf(item) != size(); }
  [[nodiscard]] int64_t indexOf(const T &item) const {
    return std::find(this->begin(), this->end(), item) - this->begin();
  }

  [[nodiscard]] List slice(int64_t start, int64_t stop) const {
    return List(this->begin() + checked(start, stop), this->begin() + checked(stop, size()));
  }
  [[nodiscard]] List first(int64_t count) const { return slice(0, count); }
  [[nodiscard]] List from(int64_t start) const { return slice(start, size()); }
  // A copy in which `items` stand in the place of entry `i`.
  [[nodiscard]] List replacing(int64_t i, const List &items) const {
    return first(i) + items + from(i + 1);
  }
  [[nodiscard]] List with(int64_t i, const T &item) const { return replacing(i, {item}); }
  [[nodiscard]] List without(int64_t i) const { return replacing(i, {}); }
  [[nodiscard]] List inserting(int64_t i, const T &item) const {
    return first(i) + List{item} + from(i);
  }
  [[nodiscard]] List pick(const List<int64_t> &positions) const {
    return positions.map([&](int64_t i) { return (*this)[i]; });
  }
  template <typename Function>
  [[nodiscard]] auto map(Function function) const {
    List<std::decay_t<std::invoke_result_t<Function, const T &>>> result;
    for (const T &item : *this)
      result.push_back(function(item));
    return result;
  }
  template <typename U>
  [[nodiscard]] List<U> as() const {
    return List<U>(this->begin(), this->end());
  }

  friend List operator+(List left, const List &right) {
    left.insert(left.end(), right.begin(), right.end());
    return left;
  }

private:
  static int64_t checked(int64_t i, int64_t last) {
    if (i < 0 || i > last)
      mismatch("an input or an attribute has too few dimensions or entries");
    return i;
  }
};

using Integers = List<int64_t>;

// start, start + 1, ..., stop - 1.
inline Integers iota(int64_t start, int64_t stop) {
  Integers result;
  for (int64_t i = start; i < stop; ++i)
    result.push_back(i);
  return result;
}

} // namespace mlc::importer

#endif // MLC_FRONTEND_BUILDER_LIST_H
