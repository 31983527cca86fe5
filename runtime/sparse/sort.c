// A radix sort from the least significant digit of the last level to the most of the first. The
// entries are split into a fixed number of parts, which any number of threads can share.
#include "runtime/sparse/coo.h"

#include <string.h>

enum {
  DIGIT_BITS = 11,
  BUCKETS = 1 << DIGIT_BITS,
  MAX_PARTS = 256,
  // Fewer entries than this are not worth another thread.
  ENTRIES_PER_PART = 1 << 15,
  // Bit `l` of a survey says that the entries are not in order by levels `l` and later.
  OUT_OF_RANGE = 1 << MLC_MAX_RANK,
};

typedef struct Sort Sort;
typedef void (*Step)(const Sort *sort, int64_t part, const int64_t *entry, const int64_t *end);

struct Sort {
  const MlcCoo *coo;
  int64_t parts;
  Step step;
  uint32_t *surveys; // One a part.
  int64_t *counts;   // BUCKETS a part.
  int64_t *sorted;
  // The digit at hand.
  int level;
  int shift;
  int64_t buckets;
};

static MlcErrorSite runParts(const void *arguments, int64_t piece, int64_t pieces, void *scratch) {
  const Sort *sort = arguments;
  const MlcCoo *coo = sort->coo;
  for (int64_t part = piece; part < sort->parts; part += pieces)
    sort->step(sort, part, coo->entries + coo->count * part / sort->parts * coo->width,
               coo->entries + coo->count * (part + 1) / sort->parts * coo->width);
  return 0;
}

static void run(Sort *sort, Step step) {
  sort->step = step;
  sort->coo->resources.run(sort->coo->resources.context, runParts, sort, sort->parts);
}

static void survey(const Sort *sort, int64_t part, const int64_t *entry, const int64_t *end) {
  const MlcCoo *coo = sort->coo;
  uint32_t faults = 0;
  for (; entry != end; entry += coo->width) {
    const int64_t *before = entry == coo->entries ? entry : entry - coo->width;
    bool descends = false;
    for (int l = coo->type.levelCount - 1; l >= 0; --l) {
      if (entry[l] != before[l])
        descends = entry[l] < before[l];
      faults |= (uint32_t)descends << l;
      faults |= (uint64_t)entry[l] < (uint64_t)coo->levelSizes[l] ? 0 : OUT_OF_RANGE;
    }
  }
  sort->surveys[part] = faults;
}

static void countDigits(const Sort *shared, int64_t part, const int64_t *entry,
                        const int64_t *end) {
  const Sort sort = *shared;
  int64_t *counts = sort.counts + part * BUCKETS, width = sort.coo->width;
  memset(counts, 0, (size_t)sort.buckets * sizeof *counts);
  for (; entry != end; entry += width)
    ++counts[(entry[sort.level] >> sort.shift) & (sort.buckets - 1)];
}

static void moveEntries(const Sort *shared, int64_t part, const int64_t *entry,
                        const int64_t *end) {
  const Sort sort = *shared;
  int64_t *next = sort.counts + part * BUCKETS, width = sort.coo->width;
  for (; entry != end; entry += width) {
    int64_t bucket = (entry[sort.level] >> sort.shift) & (sort.buckets - 1);
    int64_t *place = sort.sorted + next[bucket]++ * width;
    for (int64_t word = 0; word < width; ++word)
      place[word] = entry[word];
  }
}

// Within a bucket each part's entries follow those of the part before, which keeps the sort stable.
static void sortByDigit(Sort *sort, MlcCoo *coo) {
  run(sort, countDigits);
  for (int64_t bucket = 0, start = 0; bucket < sort->buckets; ++bucket) {
    for (int64_t part = 0; part < sort->parts; ++part) {
      int64_t count = sort->counts[part * BUCKETS + bucket];
      sort->counts[part * BUCKETS + bucket] = start;
      start += count;
    }
  }
  run(sort, moveEntries);
  int64_t *spare = coo->entries;
  coo->entries = sort->sorted;
  coo->capacity = coo->count;
  sort->sorted = spare;
}

static void sortByLevel(Sort *sort, MlcCoo *coo, int level) {
  int64_t size = coo->levelSizes[level];
  int bits = size > 1 ? 64 - __builtin_clzll((uint64_t)size - 1) : 0;
  sort->level = level;
  sort->shift = 0;
  for (int passes = (bits + DIGIT_BITS - 1) / DIGIT_BITS; passes > 0; --passes) {
    int digitBits = (bits - sort->shift + passes - 1) / passes;
    sort->buckets = INT64_C(1) << digitBits;
    sortByDigit(sort, coo);
    sort->shift += digitBits;
  }
}

MlcSparseStatus mlcCooSort(MlcCoo *coo) {
  if (coo->count == 0)
    return MLC_SPARSE_OK;
  MlcCooResources resources = coo->resources;
  uint32_t surveys[MAX_PARTS], faults = 0;
  Sort sort = {.coo = coo, .parts = coo->count / ENTRIES_PER_PART + 1, .surveys = surveys};
  sort.parts = sort.parts < resources.threads ? sort.parts : resources.threads;
  sort.parts = sort.parts < MAX_PARTS ? sort.parts : MAX_PARTS;
  run(&sort, survey);
  for (int64_t part = 0; part < sort.parts; ++part)
    faults |= surveys[part];
  if (faults & OUT_OF_RANGE)
    return MLC_SPARSE_BAD_COORDINATE;
  // Trailing levels that are in order already stay so, which halves the work of a transposition.
  int unsorted = __builtin_ctz(~faults);
  if (unsorted == 0)
    return MLC_SPARSE_OK;

  int64_t word = sizeof(int64_t);
  sort.sorted = resources.allocate(resources.context, coo->count * coo->width * word);
  sort.counts = resources.allocate(resources.context, sort.parts * BUCKETS * word);
  bool enough = sort.sorted && sort.counts;
  for (int level = unsorted - 1; enough && level >= 0; --level)
    sortByLevel(&sort, coo, level);
  if (sort.counts)
    resources.release(resources.context, sort.counts);
  if (sort.sorted)
    resources.release(resources.context, sort.sorted);
  return enough ? MLC_SPARSE_OK : MLC_SPARSE_NO_MEMORY;
}
