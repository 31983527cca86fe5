#include "runtime/topology.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The number that a file starts with, such as the first of a list of CPUs.
static int32_t readFirst(const char *folder, const char *name, int32_t otherwise) {
  char path[PATH_MAX], text[32];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "re");
  if (!file)
    return otherwise;
  int32_t number = fgets(text, sizeof text, file) ? (int32_t)strtol(text, NULL, 10) : otherwise;
  fclose(file);
  return number;
}

// A CPU's folder has a link that is named after its node.
static int32_t readNode(const char *folder) {
  DIR *entries = opendir(folder);
  int32_t node = 0;
  for (struct dirent *entry; entries && (entry = readdir(entries));)
    if (strncmp(entry->d_name, "node", strlen("node")) == 0)
      node = (int32_t)strtol(entry->d_name + strlen("node"), NULL, 10);
  if (entries)
    closedir(entries);
  return node;
}

static MlcLocation readLocation(const char *root, int32_t cpu) {
  char folder[PATH_MAX / 2];
  snprintf(folder, sizeof folder, "%s/cpu%d", root, cpu);
  // The first three caches are a core's own.
  return (MlcLocation){readNode(folder), readFirst(folder, "cache/index3/shared_cpu_list", 0),
                       readFirst(folder, "topology/thread_siblings_list", cpu), cpu};
}

static int compare(const void *first, const void *second) {
  const MlcLocation *a = first, *b = second;
  if (a->node != b->node)
    return a->node - b->node;
  if (a->cache != b->cache)
    return a->cache - b->cache;
  return a->core != b->core ? a->core - b->core : a->cpu - b->cpu;
}

MlcTopology mlcReadTopology(const char *folder, const MlcCpus *cpus) {
  int32_t count = CPU_COUNT_S(sizeof *cpus, cpus->sets);
  MlcTopology topology = {calloc(count + 1, 2 * sizeof(MlcLocation))};
  if (!topology.cpus)
    return topology;
  for (int32_t cpu = 0; topology.cpuCount < count; ++cpu)
    if (CPU_ISSET_S(cpu, sizeof *cpus, cpus->sets))
      topology.cpus[topology.cpuCount++] = readLocation(folder, cpu);
  qsort(topology.cpus, count, sizeof(MlcLocation), compare);
  topology.cores = topology.cpus + count;
  for (int32_t i = 0; i < count; ++i)
    if (i == 0 || topology.cpus[i].core != topology.cpus[i - 1].core)
      topology.cores[topology.coreCount++] = topology.cpus[i];
  return topology;
}

void mlcFreeTopology(MlcTopology *topology) {
  free(topology->cpus);
  *topology = (MlcTopology){0};
}

const MlcLocation *mlcLocateCpu(const MlcTopology *topology, int32_t cpu) {
  for (int32_t i = 0; i < topology->cpuCount; ++i)
    if (topology->cpus[i].cpu == cpu)
      return &topology->cpus[i];
  return NULL;
}

static int32_t findCore(const MlcTopology *topology, int32_t cpu) {
  const MlcLocation *location = mlcLocateCpu(topology, cpu);
  int32_t number = 0;
  while (location && topology->cores[number].core != location->core)
    ++number;
  return number;
}

// A leader on another node is mirrored on `node`, so that processes spread there as they do here.
static int32_t findHome(const MlcTopology *topology, int32_t leader, int32_t node) {
  int32_t first = 0, count = 0;
  for (int32_t i = topology->coreCount; i-- > 0;) {
    if (topology->cores[i].node == node) {
      first = i;
      ++count;
    }
  }
  return count == 0 || topology->cores[leader].node == node ? leader : first + leader % count;
}

// How far two cores are apart: 0 behind one cache, 1 on one node, and else 2.
static int distanceOf(const MlcLocation *a, const MlcLocation *b) {
  return a->node != b->node ? 2 : a->cache != b->cache;
}

const MlcLocation *mlcSeatOf(const MlcTopology *topology, int32_t leaderCpu, int32_t node,
                             int32_t thread) {
  if (topology->coreCount == 0)
    return NULL;
  int32_t leader = findCore(topology, leaderCpu), home = findHome(topology, leader, node);
  int32_t wanted = thread % topology->coreCount;
  if (wanted == 0)
    return &topology->cores[leader];
  for (int distance = 0;; ++distance) {
    for (int32_t step = 0; step < topology->coreCount; ++step) {
      const MlcLocation *core = &topology->cores[(home + step) % topology->coreCount];
      if (core != &topology->cores[leader] &&
          distanceOf(core, &topology->cores[home]) == distance && --wanted == 0)
        return core;
    }
  }
}
