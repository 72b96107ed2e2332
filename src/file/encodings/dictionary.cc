#include "file/encodings/dictionary.h"

#include <algorithm>
#include <cmath>

#include "file/encodings/kernels.h"

namespace lance_nd::file {
namespace {

constexpr size_t kMaxEntries = size_t{1} << 16;
constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;

// Open addressing, from a key to its index in order of first appearance. Equal keys mean equal
// values for numbers; for text the caller tells.
template <typename Key>
class KeyTable {
 public:
  size_t size() const { return keys_.size(); }
  const std::vector<Key>& keys() const { return keys_; }

  template <typename IsSame>
  uint32_t IndexOf(Key key, const IsSame& is_same) {
    for (size_t slot = Home(key);; slot = (slot + 1) & (slots_.size() - 1)) {
      const Slot& found = slots_[slot];
      if (found.key == key && found.index != kFree && is_same(found.index)) [[likely]] {
        return found.index;
      }
      if (found.index == kFree) return Insert(slot, key);
    }
  }

 private:
  static constexpr uint32_t kFree = UINT32_MAX;
  struct Slot {
    Key key = 0;
    uint32_t index = kFree;
  };

  size_t Home(Key key) const { return (key * kGoldenRatio) >> shift_; }

  [[gnu::noinline]] uint32_t Insert(size_t slot, Key key) {
    const auto index = static_cast<uint32_t>(keys_.size());
    slots_[slot] = {key, index};
    keys_.push_back(key);
    // A sparse table, since each collision costs a mispredicted branch.
    if (keys_.size() * 4 > slots_.size()) {
      shift_ -= 2;
      slots_.assign(slots_.size() * 4, {});
      for (uint32_t i = 0; i < keys_.size(); ++i) {
        size_t free = Home(keys_[i]);
        while (slots_[free].index != kFree) free = (free + 1) & (slots_.size() - 1);
        slots_[free] = {keys_[i], i};
      }
    }
    return index;
  }

  int shift_ = 64 - 5;
  std::vector<Slot> slots_ = std::vector<Slot>(32);
  std::vector<Key> keys_;
};

// Numbers the values in steps, and gives up as soon as they prove too varied.
template <typename Table, typename IndexOf>
bool NumberValues(int64_t count, size_t limit, const Table& table, const IndexOf& index_of,
                  Values& indices) {
  constexpr int64_t kStep = 4096;
  constexpr int64_t kTrial = 4 * kStep;
  auto* out = reinterpret_cast<uint16_t*>(indices.data().Extend(2 * count));
  for (int64_t start = 0; start < count; start += kStep) {
    const int64_t end = std::min(count, start + kStep);
    for (int64_t i = start; i < end; ++i) out[i] = static_cast<uint16_t>(index_of(i));
    if (table.size() > limit || (end == kTrial && table.size() > kTrial * 15 / 16)) return false;
  }
  return true;
}

template <typename T>
bool NumberFixed(const Values& values, size_t limit, Dictionary& dictionary) {
  KeyTable<T> table;
  const T* input = values.data().as<T>();
  const auto index_of = [&](int64_t i) {
    return table.IndexOf(input[i], [](uint32_t) { return true; });
  };
  if (!NumberValues(values.count(), limit, table, index_of, dictionary.indices)) return false;

  // In sorted order, close values get close indices, and the entries compress too.
  std::vector<T> sorted = table.keys();
  std::ranges::sort(sorted, {}, [](T bits) -> T {
    constexpr T kSign = T{1} << (8 * sizeof(T) - 1);
    return (bits & kSign) != 0 ? ~bits : bits | kSign;  // The order of floats.
  });
  std::vector<uint16_t> rank(sorted.size());
  for (size_t i = 0; i < sorted.size(); ++i) {
    rank[table.IndexOf(sorted[i], [](uint32_t) { return true; })] = static_cast<uint16_t>(i);
    dictionary.entries.data().Put(sorted[i]);
  }
  for (uint16_t& index : std::span(dictionary.indices.data().as<uint16_t>(), values.count())) {
    index = rank[index];
  }
  return true;
}

template <typename Bits>
using FloatOf = std::conditional_t<sizeof(Bits) == 4, float, double>;

template <typename Bits>
Survey SurveyNumbers(std::span<const Bits> values) {
  // With this many, values that come three times or more are all but sure to meet in the sample.
  const size_t entries = std::min(kMaxEntries, values.size() / 3);
  const size_t pairs = 3 * static_cast<size_t>(std::sqrt(entries));
  if (pairs == 0 || values.size() < 4 * pairs) return {};
  // Neighbours show runs, and uneven places keep a period from hiding.
  const size_t stride = values.size() / pairs;
  std::vector<Bits> sample;
  sample.reserve(2 * pairs);
  for (size_t i = 0; i < pairs; ++i) {
    const size_t place = i * stride + ((i * i * kGoldenRatio) >> 32) % (stride - 1);
    sample.insert(sample.end(), {values[place], values[place + 1]});
  }
  std::ranges::sort(sample);
  int meetings = 0;
  double gap = INFINITY;
  for (size_t i = 1; i < sample.size(); ++i) {
    const double distance =
        std::bit_cast<FloatOf<Bits>>(sample[i]) - std::bit_cast<FloatOf<Bits>>(sample[i - 1]);
    if (sample[i] == sample[i - 1]) ++meetings;
    if (distance != 0 && std::abs(distance) < gap) gap = std::abs(distance);
  }
  return {.repeats = meetings >= 3, .least_gap = std::isfinite(gap) ? gap : 0};
}

// Rounded and packed floats lie a fixed step apart, so arithmetic finds the place of each in a
// sorted table. That is several times faster than hashing.
template <typename Bits>
class LatticeTable {
 public:
  using Float = FloatOf<Bits>;

  // False if the values span too many steps, or two of them share one.
  bool Number(std::span<const Float> values, double least_gap, uint16_t* indices) {
    constexpr double kRoomForRounding = 1.02;
    if (least_gap < 2 * std::numeric_limits<Float>::min()) return false;
    const auto [least, greatest] = Extent(values);
    const Lattice<Float> lattice{least, static_cast<Float>(kRoomForRounding / least_gap)};
    const Float steps = (greatest - least) * lattice.steps_per_unit + lattice.kFirstStep + 2;
    if (!std::isfinite(steps) || steps > std::min(kMaxEntries, values.size())) return false;
    table_.assign(static_cast<size_t>(steps), Free(1));
    table_[0] = Free(0);
    for (; values.size() >= kBlockValues; indices += kBlockValues) {
      if (!NumberBlock(lattice, values.data(), indices)) return false;
      values = values.subspan(kBlockValues);
    }
    std::array<Float, kBlockValues> last;
    std::array<uint16_t, kBlockValues> last_indices;
    if (values.empty()) return true;
    std::fill(std::ranges::copy(values, last.begin()).out, last.end(), values[0]);
    if (!NumberBlock(lattice, last.data(), last_indices.data())) return false;
    std::copy_n(last_indices.begin(), values.size(), indices);
    return true;
  }

  // Takes the unused steps out, unless that would cost more than they do.
  void Finish(std::span<uint16_t> indices, Values& entries) const {
    std::vector<uint16_t> rank(table_.size());
    for (size_t step = 0; step < table_.size(); ++step) {
      rank[step] = static_cast<uint16_t>(entries.count());
      if (table_[step] != Free(step)) entries.data().Put(table_[step]);
    }
    const size_t used = entries.count();
    if (used > 256 && indices.size() > 256 * used && 8 * used > 7 * table_.size()) {
      entries.Clear();
      for (const Bits value : table_) entries.data().Put(value);
    } else {
      for (uint16_t& index : indices) index = rank[index];
    }
  }

 private:
  // A value that cannot lie on that step: zero on that of NaN, and NaN on the others.
  static Bits Free(size_t step) { return step == 0 ? 0 : ~Bits{0}; }

  bool NumberBlock(const Lattice<Float>& lattice, const Float* values, uint16_t* indices) {
    std::array<int32_t, kBlockValues> steps;
    FindSteps(lattice, values, steps.data());
    for (int i = 0; i < kBlockValues; ++i) indices[i] = static_cast<uint16_t>(steps[i]);
    Bits* table = table_.data();
#pragma GCC unroll 8
    for (int i = 0; i < kBlockValues; ++i) {
      const auto bits = std::bit_cast<Bits>(values[i]);
      if (table[steps[i]] == bits) [[likely]]
        continue;
      if (table[steps[i]] != Free(steps[i])) return false;
      table[steps[i]] = bits;
    }
    return true;
  }

  std::vector<Bits> table_;
};

template <typename Bits>
bool NumberWords(const Values& values, const Survey& survey, size_t limit, Dictionary& dictionary) {
  const size_t count = values.count();
  auto* indices = reinterpret_cast<uint16_t*>(dictionary.indices.data().Extend(2 * count));
  if (LatticeTable<Bits> table;
      table.Number({values.data().as<FloatOf<Bits>>(), count}, survey.least_gap, indices)) {
    table.Finish({indices, count}, dictionary.entries);
    return dictionary.entries.count() <= limit;
  }
  dictionary.indices.Clear();
  return NumberFixed<Bits>(values, limit, dictionary);
}

bool NumberVariable(const Values& values, size_t limit, Dictionary& dictionary) {
  KeyTable<uint64_t> table;
  Values& entries = dictionary.entries;
  uint32_t previous = 0;
  // Most texts in an archive are flags of one character.
  constexpr uint32_t kUnseen = UINT32_MAX;
  std::array<uint32_t, 256> flags;
  flags.fill(kUnseen);
  const auto index_of = [&](int64_t i) -> uint32_t {
    const ByteSpan value = values[i];
    if (value.size() == 1 && flags[value[0]] != kUnseen) return flags[value[0]];
    const auto is_same = [&](uint32_t index) { return AsText(entries[index]) == AsText(value); };
    if (i > 0 && is_same(previous)) return previous;
    previous = table.IndexOf(Checksum(value), is_same);
    if (previous == entries.count()) entries.Append(value);
    if (value.size() == 1) flags[value[0]] = previous;
    return previous;
  };
  return NumberValues(values.count(), limit, table, index_of, dictionary.indices);
}

template <typename Index, typename T>
void GatherFixed(const Values& entries, std::span<const Index> indices, Values& out) {
  const T* table = entries.data().as<T>();
  auto* target = reinterpret_cast<T*>(out.data().Extend(indices.size() * sizeof(T)));
  const size_t count = indices.size();
#pragma GCC unroll 8
  for (size_t i = 0; i < count; ++i) target[i] = table[indices[i]];
}

template <typename Index>
Status GatherWith(const Values& entries, const Values& all_indices, Range range, Values& out) {
  const std::span indices(all_indices.data().as<Index>() + range.begin, range.size());
  if (!indices.empty() && Largest(all_indices.bytes(range).data(), sizeof(Index), indices.size()) >=
                              static_cast<uint64_t>(entries.count())) {
    return Corrupt("a dictionary index is out of range");
  }
  if (entries.width() == 4) {
    GatherFixed<Index, uint32_t>(entries, indices, out);
  } else if (entries.width() == 8) {
    GatherFixed<Index, uint64_t>(entries, indices, out);
  } else if (entries.count() == 1) {
    out.AppendRepeated(entries[0], range.size());
  } else if (entries.width() == 0) {
    out.AppendPicked(entries, indices);
  } else {
    for (const Index index : indices) out.Append(entries[index]);
  }
  return Status::OK();
}

}  // namespace

Survey SurveyValues(const Values& values) {
  const size_t count = values.count();
  if (values.width() == 4) return SurveyNumbers<uint32_t>({values.data().as<uint32_t>(), count});
  if (values.width() == 8) return SurveyNumbers<uint64_t>({values.data().as<uint64_t>(), count});
  return {};
}

std::optional<Dictionary> BuildDictionary(const Values& values, const Survey& survey,
                                          size_t limit) {
  const int width = values.width();
  limit = std::min(limit, kMaxEntries);
  if (limit == 0 || !survey.repeats) return std::nullopt;
  Dictionary dictionary{Values(width), Values(2)};
  const bool built = (width == 0 && NumberVariable(values, limit, dictionary)) ||
                     (width == 4 && NumberWords<uint32_t>(values, survey, limit, dictionary)) ||
                     (width == 8 && NumberWords<uint64_t>(values, survey, limit, dictionary));
  if (!built) return std::nullopt;
  if (dictionary.entries.count() <= 256) {
    Values narrow(1);
    std::copy_n(dictionary.indices.data().as<uint16_t>(), values.count(),
                narrow.data().Extend(values.count()));
    dictionary.indices = std::move(narrow);
  }
  return dictionary;
}

std::optional<Dictionary> BuildDictionary(const Values& values, int index_width) {
  Dictionary dictionary{Values(values.width()), Values(index_width)};
  KeyTable<uint64_t> table;
  for (int64_t i = 0; i < values.count(); ++i) {
    const uint64_t index = table.IndexOf(Checksum(values[i]), [&](uint32_t entry) {
      return AsText(dictionary.entries[entry]) == AsText(values[i]);
    });
    if (index >> (8 * index_width - 1) != 0) return std::nullopt;
    if (index == dictionary.entries.count()) dictionary.entries.Append(values[i]);
    std::memcpy(dictionary.indices.data().Extend(index_width), &index, index_width);
  }
  return dictionary;
}

Status Gather(const Values& entries, const Values& indices, Range range, Values& out) {
  const int width = indices.width();
  return (width == 1   ? GatherWith<uint8_t>
          : width == 2 ? GatherWith<uint16_t>
          : width == 4 ? GatherWith<uint32_t>
                       : GatherWith<uint64_t>)(entries, indices, range, out);
}

}  // namespace lance_nd::file
