// A shim runs on other people's threads, whose stacks may be tiny, beside others that may fork at any time.
#pragma once

#include <stdbool.h>

// Unlike a coroutine's, that stack can be read for as long as the thread lives.
bool tb_is_on_threads_stack(const void *address);

typedef void (*tb_task)(void *context);

// Runs the task on this thread, but on a stack of ours if little is left of the thread's own.
void tb_with_stack(tb_task task, void *context);

// The same for a task that uses the dynamic loader. It keeps errno, and a fork waits for it: the child would
// find a lock of the loader taken for ever, or a library half loaded.
void tb_with_loader(tb_task task, void *context);
