#include "runtime/stacking.h"

#include <string.h>

enum {
  // More fill a tile by themselves, so copying them gains nothing.
  MOST_ROWS = 3,
  // What is worth a thread. Products that each took one may be worth several together.
  FLOPS_PER_PIECE = 200000,
};

typedef union {
  int64_t number;
  char *address;
} Word;

static const Word *wordsOf(const MlcDispatch *dispatch) { return dispatch->launch.arguments; }

static int64_t countRows(const MlcDispatch *dispatch) {
  for (int64_t i = 0; i < dispatch->stacking.wordCount; ++i)
    if (dispatch->stacking.words[i].role == MLC_WORD_ROW_COUNT)
      return wordsOf(dispatch)[i].number;
  return 0;
}

bool mlcStacksWith(const MlcDispatch *dispatch, const MlcDispatch *first) {
  int64_t rows = countRows(dispatch);
  if (rows < 1 || rows > MOST_ROWS)
    return false;
  for (int64_t i = 0; i < dispatch->stacking.wordCount; ++i) {
    const MlcWordInfo *info = &dispatch->stacking.words[i];
    if (info->role == MLC_WORD_SHARED &&
        memcmp(&wordsOf(dispatch)[i], &wordsOf(first)[i], info->bytes) != 0)
      return false;
  }
  return true;
}

// Into the stacked inputs, or out of the stacked outputs.
static void copyRows(MlcDispatch *const *dispatches, int32_t count, const MlcDispatch *stacked,
                     MlcWordRole role) {
  for (int64_t i = 0; i < stacked->stacking.wordCount; ++i) {
    const MlcWordInfo *info = &stacked->stacking.words[i];
    if (info->role != role)
      continue;
    char *next = wordsOf(stacked)[i].address;
    for (int64_t plane = 0; plane < info->planes; ++plane)
      for (int32_t member = 0; member < count; ++member) {
        int64_t bytes = countRows(dispatches[member]) * info->bytes;
        char *own = wordsOf(dispatches[member])[i].address + plane * bytes;
        if (role == MLC_WORD_INPUT_ROWS)
          memcpy(next, own, bytes);
        else
          memcpy(own, next, bytes);
        next += bytes;
      }
  }
}

// 0 for a word that is no address of rows.
static int64_t countBytes(const MlcWordInfo *info, int64_t rows) {
  return mlcRoundUp(info->planes * rows * info->bytes, MLC_ALIGNMENT);
}

bool mlcStack(MlcDispatch *const *dispatches, int32_t count, MlcDispatch *stacked) {
  const MlcDispatch *first = dispatches[0];
  MlcStacking stacking = first->stacking;
  int64_t rows = 0, flops = 0;
  // The roomiest lends its memory, so that one of them grows, and not each in its turn.
  MlcSession *lender = first->session;
  for (int32_t member = 0; member < count; ++member) {
    const MlcDispatch *dispatch = dispatches[member];
    rows += countRows(dispatch);
    flops += dispatch->launch.flops;
    if (dispatch->session->stackedRows.bytes > lender->stackedRows.bytes)
      lender = dispatch->session;
  }
  int64_t wordBytes = mlcRoundUp(stacking.wordCount * (int64_t)sizeof(Word), MLC_ALIGNMENT);
  int64_t bytes = wordBytes;
  for (int64_t i = 0; i < stacking.wordCount; ++i)
    bytes += countBytes(&stacking.words[i], rows);
  MlcBlock *memory = &lender->stackedRows;
  if (!mlcGrow(&lender->heap, bytes, memory))
    return false;

  Word *words = memcpy(memory->data, first->launch.arguments, stacking.wordCount * sizeof(Word));
  char *next = memory->data + wordBytes;
  for (int64_t i = 0; i < stacking.wordCount; ++i) {
    if (stacking.words[i].role == MLC_WORD_ROW_COUNT)
      words[i].number = rows;
    else if (stacking.words[i].role != MLC_WORD_SHARED)
      words[i].address = next;
    next += countBytes(&stacking.words[i], rows);
  }
  int64_t maxPieces = flops / FLOPS_PER_PIECE;
  *stacked =
      (MlcDispatch){.session = first->session, .launch = first->launch, .stacking = stacking};
  stacked->launch.arguments = words;
  if (maxPieces > first->launch.maxPieces)
    stacked->launch.maxPieces = maxPieces;
  copyRows(dispatches, count, stacked, MLC_WORD_INPUT_ROWS);
  return true;
}

void mlcUnstack(MlcDispatch *const *dispatches, int32_t count, const MlcDispatch *stacked) {
  copyRows(dispatches, count, stacked, MLC_WORD_OUTPUT_ROWS);
}
