#include "runtime/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// Fixed in size, so that running out of memory can be reported too.
static _Thread_local char message[8192];

const char *mlcLastError(void) { return message; }

MlcStatus mlcFail(MlcStatus status, const char *format, ...) {
  // An argument may be the previous message.
  char text[sizeof message];
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  if (length >= (int)sizeof text)
    memcpy(text + sizeof text - sizeof "...", "...", sizeof "...");
  memcpy(message, text, strlen(text) + 1);
  return status;
}

MlcStatus mlcFailOnFile(const char *verb, const char *path) {
  char reason[128];
  return mlcFail(errno == ENOMEM ? MLC_OUT_OF_MEMORY : MLC_FILE_ERROR, "cannot %s '%s': %s", verb,
                 path, strerror_r(errno, reason, sizeof reason));
}

MlcStatus mlcFailOnMemory(void) { return mlcFail(MLC_OUT_OF_MEMORY, "out of memory"); }
