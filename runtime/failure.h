// The message of a call that generated code ended with an error.
#ifndef MLC_RUNTIME_FAILURE_H
#define MLC_RUNTIME_FAILURE_H

#include "runtime/session.h"

MlcStatus mlcFailOnSite(const MlcSession *session, MlcErrorSite error);

// Puts a remark in brackets at the end of a message's first line, above any source text.
MlcStatus mlcFailWithRemark(MlcStatus status, const char *message, const char *remark);

#endif // MLC_RUNTIME_FAILURE_H
