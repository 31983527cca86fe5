// Continues a text with a language model, and prints each piece as it comes.
// usage: complete MODEL TEXT
#include <mlc_tasks.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(MlcStatus status) {
  if (status != MLC_OK) {
    fprintf(stderr, "%s\n", mlcTaskLastError());
    exit(1);
  }
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fputs("usage: complete MODEL TEXT\n", stderr);
    return 2;
  }
  MlcOptions *options;
  if (mlcOptionsCreate(&options) != MLC_OK) // Precision and threads would be set here.
    return 1;
  MlcTokenizer *tokenizer;
  MlcGenerator *generator;
  MlcSequence *sequence;
  check(mlcTokenizerLoad(argv[1], &tokenizer));
  check(mlcGeneratorLoad(argv[1], tokenizer, options, &generator));
  check(mlcSequenceCreate(generator, &sequence));

  DLTensor *tokens;
  check(mlcTokenizerEncode(tokenizer, &(MlcText){argv[2], strlen(argv[2])}, 1, -1, &tokens));
  check(mlcSequenceStart(sequence, tokens->data, tokens->shape[1], MLC_PROMPT_TEXT, NULL));
  const MlcStep *step;
  do {
    check(mlcSequenceStep(sequence, &step));
    fwrite(step->text.data, 1, step->text.size, stdout);
    fflush(stdout);
  } while (step->stop == MLC_STOP_NONE);
  putchar('\n');

  mlcTaskFree(tokens);
  mlcSequenceFree(sequence);
  mlcGeneratorFree(generator);
  mlcTokenizerFree(tokenizer);
  mlcOptionsFree(options);
  return 0;
}
