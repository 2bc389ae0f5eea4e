#pragma once

#include <pthread.h>
#include <stdbool.h>

// The thread takes no signals but its own faults, which the program may want to handle.
bool tb_start_thread(pthread_t *thread, void *(*work)(void *), void *argument);
