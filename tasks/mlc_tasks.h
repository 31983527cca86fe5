// Whole jobs on top of mlc.h: from a model's name and a text, a picture or a recording to the
// answer. libmlc_tasks implements it, and needs libmlc. It never prints or exits.
//
// Names. Wherever a model is named, it may be a file, a folder laid out as on Hugging Face, or
// "hf:OWNER/NAME[:FILE]", which is downloaded. `options` may be null.
//
// Ownership. What a Create or Load function gives you, you pass to its Free function, in any order.
// A tensor or a path that comes back goes to mlcTaskFree. All of them accept null. What an argument
// points to is not kept after a function returns, unless its comment says so.
//
// Threads. Any number of threads may use a tokenizer or a generator at once. Every other object is
// used by one thread at a time. The SetCancelled functions are as mlcSessionSetCancelled: any
// thread may call them at any time, and so may a signal handler.
//
// Compatibility. As in mlc.h. Only MlcText and MlcMessage are yours to allocate, and never change.
#ifndef MLC_TASKS_MLC_TASKS_H
#define MLC_TASKS_MLC_TASKS_H

#include <mlc.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-*, performance-enum-size): this is C.

// Why the calling thread's latest failure in this library happened. Valid until its next one.
const char *mlcTaskLastError(void);
// Which of several texts that failure is about, or -1.
int64_t mlcTaskFailedInput(void);

void mlcTaskFree(void *block);

// UTF-8, which need not end in a NUL.
typedef struct {
  const char *data;
  size_t size;
} MlcText;

// A longer text is refused.
enum { MLC_MAX_TEXT_BYTES = 16 << 20 };

// Is told that `done` of `total` bytes of a file, or texts, are finished. `total` may be -1.
// Returning false ends the work with MLC_CANCELLED.
typedef bool (*MlcProgress)(void *user, const char *what, int64_t done, int64_t total);

//===--- Models by name ---------------------------------------------------------------------===//

// A local name for a model. One of the Hub is first brought into Hugging Face's cache, following
// HF_TOKEN, HF_HOME, HF_HUB_CACHE, HF_ENDPOINT and HF_HUB_OFFLINE. `progress` may be null.
MlcStatus mlcFetchModel(const char *name, MlcProgress progress, void *user, char **path);
// The file to give mlcModelLoad. A folder whose model has several parts has none.
MlcStatus mlcFindModelFile(const char *name, char **path);

//===--- Tokenizers -------------------------------------------------------------------------===//

typedef struct MlcTokenizer MlcTokenizer;

// From the tokenizer.json of a model.
MlcStatus mlcTokenizerLoad(const char *name, MlcTokenizer **tokenizer);
void mlcTokenizerFree(MlcTokenizer *tokenizer);

// INT64_MAX if the model's files do not say.
int64_t mlcTokenizerContextLength(const MlcTokenizer *tokenizer);
int64_t mlcTokenizerPaddingToken(const MlcTokenizer *tokenizer);
bool mlcTokenizerHasChatTemplate(const MlcTokenizer *tokenizer);

// `count` is 1, or 2 for a pair. `tokens` gets two rows of i64: the ids, with the special tokens
// around the texts, and their types. They are cut to `maxTokens`, unless that is negative.
MlcStatus mlcTokenizerEncode(const MlcTokenizer *tokenizer, const MlcText *texts, int32_t count,
                             int64_t maxTokens, DLTensor **tokens);

typedef struct {
  MlcText role; // Such as "system", "user" or "assistant".
  MlcText content;
} MlcMessage;

// The i64 ids of a conversation in the model's template, up to the start of the assistant's reply.
// A message cannot spell a special token: what looks like one is tokenized as text.
MlcStatus mlcTokenizerEncodeChat(const MlcTokenizer *tokenizer, const MlcMessage *messages,
                                 int64_t count, DLTensor **ids);

// `text` gets the UTF-8 of all but the special tokens, as a vector of bytes.
MlcStatus mlcTokenizerDecode(const MlcTokenizer *tokenizer, const int64_t *ids, int64_t count,
                             DLTensor **text);

//===--- Embedding, reranking and classifying texts -----------------------------------------===//

typedef struct MlcEncoder MlcEncoder;

MlcStatus mlcEncoderLoad(const char *name, const MlcOptions *options, MlcEncoder **encoder);
void mlcEncoderFree(MlcEncoder *encoder);

// Whether a text that is too long for the model is cut. By default it is an error.
void mlcEncoderSetTruncation(MlcEncoder *encoder, bool enabled);
// `user` is kept. `progress` may be null.
void mlcEncoderSetProgress(MlcEncoder *encoder, MlcProgress progress, void *user);
void mlcEncoderSetCancelled(MlcEncoder *encoder, bool cancelled);
// Lives as long as the encoder.
const MlcModel *mlcEncoderModel(const MlcEncoder *encoder);

// These give a row of f32 for each text, in order. Texts of about one length run together, so give
// them by the thousand where you can.

// Vectors of length 1, pooled as the folder says, or else by the mean.
MlcStatus mlcEncoderEmbed(MlcEncoder *encoder, const MlcText *texts, int64_t count,
                          DLTensor **vectors);
// One logit for how well each text answers the query.
MlcStatus mlcEncoderRerank(MlcEncoder *encoder, MlcText query, const MlcText *texts, int64_t count,
                           DLTensor **scores);
// The probability of each class.
MlcStatus mlcEncoderClassify(MlcEncoder *encoder, const MlcText *texts, int64_t count,
                             DLTensor **scores);
// Lives as long as the encoder. Null for a class that has no name.
const char *mlcEncoderLabel(const MlcEncoder *encoder, int64_t index);

// The same three jobs in two halves, for running the texts of several users together.
typedef enum { MLC_JOB_EMBED = 0, MLC_JOB_RERANK = 1, MLC_JOB_CLASSIFY = 2 } MlcEncoderJob;

// `tokens` is as from mlcTokenizerEncode. Only reranking reads `query`. Any number of threads may
// call this, also while the encoder runs.
MlcStatus mlcEncoderTokenize(const MlcEncoder *encoder, MlcEncoderJob job, MlcText query,
                             MlcText text, DLTensor **tokens);
// Takes what mlcEncoderTokenize gave for each text. Each is a call of its own, in a batch of
// sessions. That is slower than padding, but no text can change another's row, as it otherwise does
// in a model that quantises a whole tensor by its range. With no texts, it fails if the model
// cannot do the job, and otherwise gives the width of its rows.
MlcStatus mlcEncoderRun(MlcEncoder *encoder, MlcEncoderJob job, const DLTensor *const *tokens,
                        int64_t count, DLTensor **rows);

//===--- Pictures ---------------------------------------------------------------------------===//

// Turns the bytes of a JPEG or PNG file upright, as height x width x `channels` unsigned integers
// of 8 or 16 bits. It is scaled to cover the size, and its centre is kept. A negative size follows
// the other in proportion, or stays as it is.
MlcStatus mlcPictureDecode(const void *bytes, size_t size, int32_t channels, int64_t height,
                           int64_t width, DLTensor **pixels);

typedef struct MlcPictureClassifier MlcPictureClassifier;

MlcStatus mlcPictureClassifierLoad(const char *name, const MlcOptions *options,
                                   MlcPictureClassifier **classifier);
void mlcPictureClassifierFree(MlcPictureClassifier *classifier);
void mlcPictureClassifierSetCancelled(MlcPictureClassifier *classifier, bool cancelled);

// Prepares a JPEG or PNG file as the folder says, and gives one row of f32: each class's
// probability.
MlcStatus mlcPictureClassifierRun(MlcPictureClassifier *classifier, const void *bytes, size_t size,
                                  DLTensor **scores);
// As mlcEncoderLabel.
const char *mlcPictureClassifierLabel(const MlcPictureClassifier *classifier, int64_t index);

//===--- Generating text --------------------------------------------------------------------===//

// A decoder, or an encoder-decoder.
typedef struct MlcGenerator MlcGenerator;

// Without a `tokenizer`, steps have no text. Unless the options name state, the cache is Optimum's.
MlcStatus mlcGeneratorLoad(const char *name, const MlcTokenizer *tokenizer,
                           const MlcOptions *options, MlcGenerator **generator);
void mlcGeneratorFree(MlcGenerator *generator);

// As mlcTokenizerContextLength.
int64_t mlcGeneratorContextLength(const MlcGenerator *generator);
// If so, the prompt and what is generated each have a context of their own.
bool mlcGeneratorHasEncoder(const MlcGenerator *generator);

// How tokens are chosen, and when that ends.
typedef struct MlcSampling MlcSampling;

MlcStatus mlcSamplingCreate(MlcSampling **sampling);
void mlcSamplingFree(MlcSampling *sampling);

// The default is 128.
MlcStatus mlcSamplingSetMaxTokens(MlcSampling *sampling, int64_t count);
// The default, 0, takes the likeliest token. Above 0, tokens are drawn.
MlcStatus mlcSamplingSetTemperature(MlcSampling *sampling, double temperature);
// Draws only from so many of the likeliest tokens. The default, 0, is all.
MlcStatus mlcSamplingSetTopK(MlcSampling *sampling, int64_t count);
// Of those, draws only from the fewest likeliest whose probabilities reach this. The default is 1.
MlcStatus mlcSamplingSetTopP(MlcSampling *sampling, double probability);
// Above 1, makes each token of the sequence so far less likely. The default is the folder's, or 1.
MlcStatus mlcSamplingSetRepetitionPenalty(MlcSampling *sampling, double penalty);
// Lowers the logit of each token that has been generated: by `presence`, and by `frequency` for
// each time. The defaults are 0.
MlcStatus mlcSamplingSetPenalties(MlcSampling *sampling, double presence, double frequency);
// Adds to a token's logit. mlcSequenceStart refuses a token that the model does not have.
MlcStatus mlcSamplingAddBias(MlcSampling *sampling, int64_t token, double bias);
// The default is random.
MlcStatus mlcSamplingSetSeed(MlcSampling *sampling, uint64_t seed);
// The text ends before the first of these.
MlcStatus mlcSamplingAddStop(MlcSampling *sampling, MlcText stop);

// One user of a generator, with the cache of what it has read.
typedef struct MlcSequence MlcSequence;

MlcStatus mlcSequenceCreate(const MlcGenerator *generator, MlcSequence **sequence);
void mlcSequenceFree(MlcSequence *sequence);
// Forgets what it has read.
MlcStatus mlcSequenceReset(MlcSequence *sequence);
void mlcSequenceSetCancelled(MlcSequence *sequence, bool cancelled);

// The tokens that a later prompt need not read again, if it starts with them. They are valid until
// the sequence is next used. An encoder-decoder has none.
int64_t mlcSequenceCachedTokens(const MlcSequence *sequence, const int64_t **tokens);
// Replaces them, and their cache, with a copy of those of another sequence of the same generator.
MlcStatus mlcSequenceCopyCache(MlcSequence *sequence, const MlcSequence *source);

typedef enum {
  MLC_PROMPT_TEXT = 0, // The new text goes on from it, and may start with a space.
  MLC_PROMPT_CHAT = 1, // The new text is a reply.
} MlcPromptKind;

// Begins to generate after a prompt. Where that starts with tokens that the sequence has read
// before, as a conversation's next turn does, only the others are read. `sampling` may be null.
MlcStatus mlcSequenceStart(MlcSequence *sequence, const int64_t *prompt, int64_t count,
                           MlcPromptKind kind, const MlcSampling *sampling);

typedef enum {
  MLC_STOP_NONE = 0,
  MLC_STOP_END_TOKEN = 1,
  MLC_STOP_MAX_TOKENS = 2,
  MLC_STOP_CONTEXT_FULL = 3,
  MLC_STOP_STRING = 4,
} MlcStop;

typedef struct {
  int64_t token;
  MlcText text; // The whole characters that have become final with it, which may be none.
  MlcStop stop;
  int64_t tokensRead; // By the decoder, to choose it.
} MlcStep;

// Chooses one token. The first step reads the prompt. `step` is valid until the sequence is next
// used. After a stop or a failure, the sequence must be started again.
MlcStatus mlcSequenceStep(MlcSequence *sequence, const MlcStep **step);

// Takes a step of `count` different sequences, as mlcSessionCallBatch does: each chooses what it
// would alone, and fails alone. Where the model allows it, a sequence reads at most `maxRead`
// tokens of its prompt, and its step is null until it has read them all. `statuses` gets each
// one's, and the first failure is returned.
MlcStatus mlcSequenceStepBatch(MlcSequence *const *sequences, int32_t count, int64_t maxRead,
                               const MlcStep **steps, MlcStatus *statuses);
// Why its latest step in a batch failed. Valid until the next.
const char *mlcSequenceError(const MlcSequence *sequence);

//===--- Sound and speech -------------------------------------------------------------------===//

// The mean of a sound file's channels, as a vector of f32 from -1 to 1, at `rate` samples a second.
// A `rate` of 0 keeps the file's.
MlcStatus mlcSoundRead(const char *path, int32_t rate, DLTensor **samples);
// The same from such a file's bytes. More than `maxSamples` fail with MLC_TOO_LONG, unless that is
// negative.
MlcStatus mlcSoundDecode(const void *bytes, size_t size, int32_t rate, int64_t maxSamples,
                         DLTensor **samples);

// A Whisper model.
typedef struct MlcTranscriber MlcTranscriber;

MlcStatus mlcTranscriberLoad(const char *name, const MlcOptions *options,
                             MlcTranscriber **transcriber);
void mlcTranscriberFree(MlcTranscriber *transcriber);
void mlcTranscriberSetCancelled(MlcTranscriber *transcriber, bool cancelled);

int32_t mlcTranscriberSampleRate(const MlcTranscriber *transcriber);

// Begins on a recording of any length. `language` is a code such as "en", or null to detect it.
// A recording that fits the model's window of 30 s is one segment, unless `timestamps` is set.
MlcStatus mlcTranscriberStart(MlcTranscriber *transcriber, const float *samples, int64_t count,
                              const char *language, bool timestamps);

typedef struct {
  double start; // In seconds.
  double end;
  MlcText text; // With the space before it, so that the texts of segments can be joined.
} MlcSegment;

// `segment` is valid until the transcriber is next used, and is null after the last.
MlcStatus mlcTranscriberNext(MlcTranscriber *transcriber, const MlcSegment **segment);
// For a caller that has other work between windows. Transcribes one more unless mlcTranscriberNext
// would return at once, and tells whether it now would.
MlcStatus mlcTranscriberAdvance(MlcTranscriber *transcriber, bool *isReady);
// The recording's, once mlcTranscriberNext has been called. Valid until the next start.
const char *mlcTranscriberLanguage(const MlcTranscriber *transcriber);

// NOLINTEND(modernize-*, performance-enum-size)

#ifdef __cplusplus
}
#endif

#endif // MLC_TASKS_MLC_TASKS_H
