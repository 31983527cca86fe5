#include "runtime/failure.h"

#include "runtime/error.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

static const char *messageOf(const MlcSession *session, MlcErrorSite error) {
  const MlcModule *module = session->model->parts.module;
  return error > 0 && error <= module->errorCount ? module->errors[error - 1] : NULL;
}

void mlcRtExplain(MlcContext *context, MlcErrorSite error, int32_t count, ...) {
  MlcSession *session = mlcSessionOf(context);
  session->call.refusal = mlcFail(MLC_RUN_ERROR, "%s", messageOf(session, error));
  va_list numbers;
  va_start(numbers, count);
  const char *text = mlcLastError(), *mark;
  // A very long message has lost its end, and the marks there.
  for (; count > 0 && (mark = strchr(text, MLC_NUMBER_MARK)); --count) {
    mlcFail(MLC_RUN_ERROR, "%.*s%" PRId64 "%s", (int)(mark - text), text, va_arg(numbers, int64_t),
            mark + 1);
    text = mlcLastError();
  }
  va_end(numbers);
}

MlcStatus mlcFailWithRemark(MlcStatus status, const char *message, const char *remark) {
  int firstLine = (int)strcspn(message, "\n");
  return mlcFail(status, "%.*s (%s)%s", firstLine, message, remark, message + firstLine);
}

MlcStatus mlcFailOnSite(const MlcSession *session, MlcErrorSite error) {
  const char *message = messageOf(session, error);
  MlcStatus refusal = session->call.refusal;
  if (refusal == MLC_OUT_OF_MEMORY && message)
    return mlcFailWithRemark(refusal, message, mlcLastError());
  if (refusal != MLC_OK)
    return refusal;
  if (message)
    return mlcFail(MLC_RUN_ERROR, "%s", message);
  return mlcFail(MLC_INTERNAL_ERROR, "generated code returned the unknown error %d", error);
}
