// Runs a command, waits for every process that it starts, and writes what they used to descriptor 3.
//
//   cc -O2 -o meter meter.c && ./meter COMMAND... 3>&1
//
// Linux only.
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv) {
  if (argc < 2) return fprintf(stderr, "usage: meter COMMAND...\n"), 2;
  // A worker that outlives its parent still counts.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  setpgid(0, 0);
  struct timespec start;
  clock_gettime(CLOCK_MONOTONIC, &start);
  pid_t child = fork();
  if (!child) return close(3), execvp(argv[1], argv + 1), perror(argv[1]), 127;

  int status = 0;
  waitpid(child, &status, 0);
  while (wait(NULL) > 0) {}
  struct rusage used;
  getrusage(RUSAGE_CHILDREN, &used);
  dprintf(3, "{\"startedAt\":%.3f,\"cpuS\":%.4f,\"largestMb\":%.1f}\n", start.tv_sec * 1e3 + start.tv_nsec / 1e6,
          used.ru_utime.tv_sec + used.ru_stime.tv_sec + (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6, used.ru_maxrss * 1024 / 1e6);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
