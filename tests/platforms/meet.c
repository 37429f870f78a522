/* Wakes a sleeping worker many times, for a platform that cannot run the pool's unit tests. */
#include <stdio.h>

#define RT_POOL_SPINS 64
#include "runtime_min/pool.h"

/* Task 0 ends only when task 1 has begun, which a worker must therefore do. */
static void meet(void *begun, int index) {
    if (index == 1) rt_atomic_exchange(begun, 1);
    while (!rt_atomic_load(begun)) rt_thread_yield();
}

int main(void) {
    static rt_thread_pool storage;
    const rt_pool *pool = rt_thread_pool_start(&storage, 2);
    for (int run = 0; run < 50; run++) {
        rt_atomic begun = 0;
        while (rt_atomic_load(&storage.workers[0].state) != RT_WORKER_ASLEEP) rt_thread_yield();
        pool->run(pool->context, meet, &begun, 2);
    }
    rt_thread_pool_stop(&storage);
    puts("met");
    return 0;
}
