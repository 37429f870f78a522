/* The thread pool and the CPU check. tests/runtime/test_runtime.py also runs this under ThreadSanitizer. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/wait.h>

#define RT_POOL_MAX_THREADS 4
#define RT_POOL_SPINS 64 /* so that workers often fall asleep between runs */
#include "runtime_min/cpu.h"
#include "runtime_min/pool.h"

enum { task_count = 6, run_count = 3000 };

static void count_call(void *calls, int index) {
    ((int *)calls)[index]++;
}

/* Returns the pool if every task ran once in every run. */
static void *use_pool(void *argument) {
    const rt_pool *pool = argument;
    for (int run = 0; run < run_count; run++) {
        int calls[task_count] = {0}, count = run % (task_count + 1);
        pool->run(pool->context, count_call, calls, count);
        for (int i = 0; i < task_count; i++)
            if (calls[i] != (i < count)) return NULL;
    }
    return argument;
}

static void each_task_runs_once(void **state) {
    (void)state;
    for (int threads = 0; threads <= RT_POOL_MAX_THREADS + 1; threads++) {
        rt_thread_pool storage;
        assert_int_equal(rt_thread_pool_start(&storage, threads)->threads,
                         rt_max(1, rt_min(threads, RT_POOL_MAX_THREADS)));
        assert_non_null(use_pool(&storage.pool));
        rt_thread_pool_stop(&storage);
        assert_non_null(use_pool(&storage.pool));
    }
}

static void two_callers_share_a_pool(void **state) {
    (void)state;
    rt_thread_pool storage;
    pthread_t other;
    void *result;
    rt_thread_pool_start(&storage, 3);
    assert_int_equal(pthread_create(&other, NULL, use_pool, &storage.pool), 0);
    assert_non_null(use_pool(&storage.pool));
    pthread_join(other, &result);
    assert_non_null(result);
    rt_thread_pool_stop(&storage);
}

typedef struct {
    rt_atomic begun;
    pthread_t threads[2];
} meeting;

/* Task 0 ends only when task 1 has begun, which a worker must therefore do. */
static void meet(void *argument, int index) {
    meeting *place = argument;
    place->threads[index] = pthread_self();
    if (index == 1) rt_atomic_exchange(&place->begun, 1);
    while (!rt_atomic_load(&place->begun)) rt_thread_yield();
}

static void an_idle_worker_sleeps_and_wakes(void **state) {
    (void)state;
    rt_thread_pool storage;
    const rt_pool *pool = rt_thread_pool_start(&storage, 2);
    for (int run = 0; run < 50; run++) {
        meeting place = {0};
        while (rt_atomic_load(&storage.workers[0].state) != RT_WORKER_ASLEEP) rt_thread_yield();
        pool->run(pool->context, meet, &place, 2);
        assert_false(pthread_equal(place.threads[0], place.threads[1]));
    }
    rt_thread_pool_stop(&storage);
}

/* The worker's lock is held at the fork, as it is for a moment whenever the worker goes to sleep. */
static void a_child_of_fork_runs_alone_and_can_start_again(void **state) {
    (void)state;
#ifdef __SANITIZE_THREAD__
    skip(); /* ThreadSanitizer cannot follow threads that start after a fork */
#endif
    rt_thread_pool storage;
    const rt_pool *pool = rt_thread_pool_start(&storage, 2);
    while (rt_atomic_load(&storage.workers[0].state) != RT_WORKER_ASLEEP) rt_thread_yield();
    pthread_mutex_lock(&storage.workers[0].thread.lock);
    pid_t child = fork();
    if (child == 0) {
        alarm(600); /* ends a hang */
        meeting alone = {.begun = 1}, together = {0};
        pool->run(pool->context, meet, &alone, 2);
        rt_thread_pool_stop(&storage);
        pool = rt_thread_pool_start(&storage, 2);
        pool->run(pool->context, meet, &together, 2);
        rt_thread_pool_stop(&storage);
        _exit(!pthread_equal(alone.threads[0], alone.threads[1]));
    }
    pthread_mutex_unlock(&storage.workers[0].thread.lock);
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    rt_thread_pool_stop(&storage);
}

static void *ask_for_avx2(void *answer) {
    *(int *)answer = rt_cpu_has_avx2();
    return NULL;
}

static void the_cpu_check_agrees_with_the_compilers(void **state) {
    (void)state;
    pthread_t other;
    int answers[2], avx2 = 0, avx512 = 0;
#ifdef __x86_64__
    avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    avx512 = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
#endif
    assert_int_equal(pthread_create(&other, NULL, ask_for_avx2, &answers[1]), 0);
    ask_for_avx2(&answers[0]);
    pthread_join(other, NULL);
    assert_int_equal(answers[0], avx2);
    assert_int_equal(answers[1], avx2);
    assert_int_equal(rt_cpu_has_avx512(), avx512);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_task_runs_once),
        cmocka_unit_test(two_callers_share_a_pool),
        cmocka_unit_test(an_idle_worker_sleeps_and_wakes),
        cmocka_unit_test(a_child_of_fork_runs_alone_and_can_start_again),
        cmocka_unit_test(the_cpu_check_agrees_with_the_compilers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
