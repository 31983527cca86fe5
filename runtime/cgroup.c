#include "runtime/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The `index`th word of a file as a number. A missing file, and "max", give 0.
static int64_t readNumber(const char *folder, const char *name, int index) {
  char path[PATH_MAX + 32], line[64];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "re");
  if (!file)
    return 0;
  char *word = fgets(line, sizeof line, file);
  fclose(file);
  int64_t number = 0;
  for (int i = 0; word && i <= index; ++i)
    number = strtoll(word, &word, 10);
  return number;
}

static int64_t limitIn(const char *folder, bool unified) {
  int64_t quota = readNumber(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
  if (quota <= 0)
    return INT32_MAX;
  int64_t period = readNumber(folder, unified ? "cpu.max" : "cpu.cfs_period_us", unified);
  return period > 0 ? (quota - 1) / period + 1 : INT32_MAX;
}

static bool namesCpu(char *controllers) {
  for (char *name; (name = strsep(&controllers, ","));)
    if (strcmp(name, "cpu") == 0)
      return true;
  return false;
}

int32_t mlcCgroupCpuLimit(const char *membership, const char *root) {
  FILE *file = fopen(membership, "re");
  if (!file)
    return INT32_MAX;
  int64_t least = INT32_MAX;
  char line[PATH_MAX], folder[PATH_MAX];
  // Each line is ID:CONTROLLERS:PATH, and version 2 names no controllers.
  while (fgets(line, sizeof line, file)) {
    char *path = line;
    strsep(&path, ":");
    char *controllers = strsep(&path, ":");
    if (!path)
      continue;
    bool unified = !*controllers;
    if (!unified && !namesCpu(controllers))
      continue;
    path[strcspn(path, "\n")] = '\0';
    for (char *end = strchr(path, '\0'); end; end = strrchr(path, '/')) {
      *end = '\0';
      snprintf(folder, sizeof folder, "%s%s%s", root, unified ? "" : "/cpu", path);
      int64_t limit = limitIn(folder, unified);
      least = limit < least ? limit : least;
    }
  }
  fclose(file);
  return (int32_t)least;
}
