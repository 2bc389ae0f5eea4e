// Work that is sure to run on the caller's worker threads.
#pragma once

// Calls `act` for each member on a thread of its own, once all of them have started.
void tb_on_threads(int size, void (*act)(int member));

// A product may end while its workers are still starting. ASan allocates then, so call this before a fork:
// see TB_CAN_FORK_BESIDE_THREADS.
void tb_await_workers(int size);
