#include "runtime/places.h"

#include "runtime/fork.h"

#include <dlfcn.h>
#include <stdlib.h>

static bool asksForBinding(void) {
  return getenv("OMP_PROC_BIND") || getenv("OMP_PLACES") || getenv("GOMP_CPU_AFFINITY");
}

static void addPlaces(void *library, MlcCpus *cpus) {
  int (*countPlaces)(void) = (int (*)(void))dlsym(library, "omp_get_num_places");
  int (*countCpus)(int) = (int (*)(int))dlsym(library, "omp_get_place_num_procs");
  void (*listCpus)(int, int *) = (void (*)(int, int *))dlsym(library, "omp_get_place_proc_ids");
  if (!countPlaces || !countCpus || !listCpus)
    return;
  for (int place = 0, places = countPlaces(); place < places; ++place) {
    int count = countCpus(place), *numbers = calloc(count + 1, sizeof *numbers);
    if (!numbers)
      return;
    listCpus(place, numbers);
    for (int i = 0; i < count; ++i)
      CPU_SET_S(numbers[i], sizeof *cpus, cpus->sets);
    free(numbers);
  }
}

// Only GNU's runtime is asked. It starts as it is loaded, whereas a question would start LLVM's.
void mlcAddOpenMpPlaces(MlcCpus *cpus) {
  if (!asksForBinding())
    return;
  mlcDelayForks();
  void *library = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (library) {
    addPlaces(library, cpus);
    dlclose(library);
  }
  mlcAllowForks();
}
