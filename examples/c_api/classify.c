// Reads a digit with examples/digits/digits.onnx, or with what `mlc compile` made of it.
#include <mlc.h>

#include <stdio.h>
#include <stdlib.h>

static void check(MlcStatus status) {
  if (status != MLC_OK) {
    fprintf(stderr, "%s\n", mlcLastError());
    exit(1);
  }
}

int main(int argc, char **argv) {
  MlcModel *model = NULL;
  MlcSession *session = NULL;
  check(mlcModelLoad(argc > 1 ? argv[1] : "digits.onnx", NULL, &model));
  check(mlcSessionCreate(model, &session));

  static const char drawing[8][9] = {"..#####.", ".....##.", ".....#..", "..#####.",
                                     "....#...", "...##...", "...#....", "..##...."};
  float pixels[64];
  for (int i = 0; i < 64; ++i)
    pixels[i] = drawing[i / 8][i % 8] == '#' ? 1 : 0;
  int64_t shape[] = {1, 1, 8, 8};
  DLTensor image = {pixels, {kDLCPU, 0}, 4, {kDLFloat, 32, 1}, shape};
  check(mlcSessionCall(session, 0, &image, 1, NULL, 0));

  const float *probabilities = mlcSessionResult(session, 0)->data;
  int best = 0;
  for (int digit = 1; digit < 10; ++digit)
    if (probabilities[digit] > probabilities[best])
      best = digit;
  printf("%d, with probability %.2f\n", best, probabilities[best]);

  mlcSessionFree(session);
  mlcModelFree(model);
  return 0;
}
