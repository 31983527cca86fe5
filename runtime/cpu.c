#include "runtime/cpu.h"

#include "runtime/architecture.h"
#include "runtime/error.h"

#include <stdio.h>
#include <string.h>

typedef enum { PRESENT, ABSENT, UNKNOWN } Support;

static Support findSupport(const MlcFeature *known, const char *name, size_t length) {
  for (; known->name; ++known)
    if (strlen(known->name) == length && memcmp(known->name, name, length) == 0)
      return known->isPresent ? PRESENT : ABSENT;
  return UNKNOWN;
}

// Fails if any of `features` is `support`, and names those after `complaint`.
static MlcStatus refuseAny(const MlcFeature *known, const char *features, Support support,
                           const char *complaint) {
  char names[1024];
  size_t used = 0;
  for (const char *name = features; *name && used < sizeof names; name += *name == ',') {
    size_t length = strcspn(name, ",");
    if (findSupport(known, name, length) == support)
      used += snprintf(names + used, sizeof names - used, "%s%.*s", used ? ", " : "", (int)length,
                       name);
    name += length;
  }
  if (!used)
    return MLC_OK;
  return mlcFail(MLC_INVALID_MODEL, "the model was compiled for instructions that %s: %s",
                 complaint, names);
}

MlcStatus mlcCheckCpu(const char *features) {
  if (!features)
    return MLC_OK;
  MlcFeature known[MLC_MOST_FEATURES];
  mlcFindFeatures(known);
  MLC_TRY(refuseAny(known, features, ABSENT, "this CPU lacks"));
  return refuseAny(known, features, UNKNOWN, "only a newer mlc knows");
}
