// Times a decoder on sequences of unequal length, one at a time and as a batch, and checks that
// both ways give the same bits.
//
//   decode_batch MODEL [SEQUENCES [PROMPT]]
//
// MODEL is compiled as docs/c-api.md shows under "Many sequences". The prompts' lengths are spread
// evenly from a half to one and a half times PROMPT.
#include <mlc.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_SEQUENCES = 64, MOST_INPUTS = 4, LONGEST = 8192, STEPS = 16, ROUNDS = 5 };

typedef struct {
  MlcSession *session;
  int64_t length;
  int64_t shapes[MOST_INPUTS][2];
} Sequence;

static MlcModel *model;
static int32_t inputCount;
static int64_t tokens[MOST_SEQUENCES + LONGEST], positions[LONGEST], ones[LONGEST];
static Sequence sequences[MOST_SEQUENCES];

static void fail(const char *message) {
  fprintf(stderr, "decode_batch: %s\n", message);
  exit(1);
}

static void check(MlcStatus status) {
  if (status != MLC_OK)
    fail(mlcLastError());
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

// The inputs that give sequence `number` its next `count` tokens.
static void advance(int32_t number, int64_t count, DLTensor *inputs) {
  static const bool flags[] = {false, true};
  Sequence *sequence = &sequences[number];
  for (int32_t i = 0; i < inputCount; ++i) {
    const char *name = mlcModelInput(model, 0, i)->name;
    int64_t *shape = sequence->shapes[i];
    shape[0] = 1;
    shape[1] = count;
    inputs[i] =
        (DLTensor){&tokens[number + sequence->length], {kDLCPU, 0}, 2, {kDLInt, 64, 1}, shape};
    if (strcmp(name, "position_ids") == 0) {
      inputs[i].data = &positions[sequence->length];
    } else if (strcmp(name, "attention_mask") == 0) {
      inputs[i].data = ones;
      shape[1] += sequence->length;
    } else if (strcmp(name, "use_cache_branch") == 0) {
      inputs[i] =
          (DLTensor){(void *)&flags[sequence->length > 0], {kDLCPU, 0}, 1, {kDLBool, 8, 1}, shape};
    }
  }
  sequence->length += count;
}

static void readAlone(int32_t number, int64_t count) {
  DLTensor inputs[MOST_INPUTS];
  advance(number, count, inputs);
  check(mlcSessionCall(sequences[number].session, 0, inputs, inputCount, NULL, 0));
}

static void decodeAlone(int32_t count) {
  for (int32_t i = 0; i < count; ++i)
    for (int step = 0; step < STEPS; ++step)
      readAlone(i, 1);
}

static void decodeAsBatch(int32_t count) {
  MlcSession *sessions[MOST_SEQUENCES];
  DLTensor inputs[MOST_SEQUENCES * MOST_INPUTS];
  for (int step = 0; step < STEPS; ++step) {
    DLTensor *next = inputs;
    for (int32_t i = 0; i < count; ++i, next += inputCount) {
      sessions[i] = sequences[i].session;
      advance(i, 1, next);
    }
    check(mlcSessionCallBatch(sessions, count, 0, inputs, inputCount, NULL, 0, NULL));
  }
}

static uint64_t hashLogits(const MlcSession *session, uint64_t hash) {
  const DLTensor *logits = mlcSessionResult(session, 0);
  int64_t bytes = logits->shape[0] * logits->strides[0] * logits->dtype.bits / 8;
  for (int64_t i = 0; i < bytes; ++i)
    hash = hash * 1000003 + ((const unsigned char *)logits->data)[i];
  return hash;
}

// Raises `bestRate` if this run beats it, goes back to the prompts, and returns a hash of the last
// logits.
static uint64_t measure(void (*decode)(int32_t), int32_t count, double *bestRate) {
  double start = seconds();
  decode(count);
  double rate = count * STEPS / (seconds() - start);
  *bestRate = rate > *bestRate ? rate : *bestRate;
  uint64_t hash = 0;
  for (Sequence *sequence = sequences; sequence < sequences + count; ++sequence) {
    hash = hashLogits(sequence->session, hash);
    sequence->length -= STEPS;
    check(mlcSessionTruncateState(sequence->session, "*", -2, sequence->length));
  }
  return hash;
}

int main(int argc, char **argv) {
  int64_t count = argc > 2 ? strtol(argv[2], NULL, 10) : 8;
  int64_t prompt = argc > 3 ? strtol(argv[3], NULL, 10) : 128;
  if (argc < 2 || count < 2 || count > MOST_SEQUENCES || prompt < 2 || prompt > LONGEST / 2)
    fail("usage: decode_batch MODEL [SEQUENCES, 2 to 64 [PROMPT, 2 to 4096]]");
  check(mlcModelLoad(argv[1], NULL, &model));
  inputCount = mlcModelInputCount(model, 0);
  if (inputCount > MOST_INPUTS)
    fail("the model has too many inputs: is its cache state?");
  for (int64_t i = 0; i < MOST_SEQUENCES + LONGEST; ++i)
    tokens[i] = i * 7919 % 1000;
  for (int64_t i = 0; i < LONGEST; ++i) {
    positions[i] = i;
    ones[i] = 1;
  }
  for (int32_t i = 0; i < count; ++i) {
    check(mlcSessionCreate(model, &sequences[i].session));
    readAlone(i, prompt / 2 + prompt * i / (count - 1));
  }

  double alone = 0, batched = 0;
  for (int round = 0; round < ROUNDS; ++round) {
    uint64_t expected = measure(decodeAlone, (int32_t)count, &alone);
    if (measure(decodeAsBatch, (int32_t)count, &batched) != expected)
      fail("the batch gives other logits");
  }
  printf("tokens a second: %.1f alone, %.1f as a batch of %d, a ratio of %.2f\n", alone, batched,
         (int)count, batched / alone);
  for (int32_t i = 0; i < count; ++i)
    mlcSessionFree(sequences[i].session);
  mlcModelFree(model);
  return 0;
}
