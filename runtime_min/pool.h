/* The parallel-for interface that kernels use, and a thread pool behind it for POSIX and Windows. */
#pragma once

#include <stddef.h>

#include "runtime_min/platform.h"

/* A source of threads. `run` calls task(argument, i) once for each i from 0 to count - 1, on any threads and in any
   order, and returns when all the calls have ended. count is at most `threads`. No task waits for another. */
typedef struct {
    void (*run)(void *context, void (*task)(void *argument, int index), void *argument, int count);
    void *context;
    int threads;
} rt_pool;

/* The most threads that a pool can have, the caller's included. */
#ifndef RT_POOL_MAX_THREADS
#define RT_POOL_MAX_THREADS 64
#endif

/* How often a thread looks for work, or for the end of it, before it gives up its core: under a millisecond. */
#ifndef RT_POOL_SPINS
#define RT_POOL_SPINS 16384
#endif

/* Sequentially consistent atomics. The last two return the value that they found. */
#if defined(__GNUC__) || defined(__clang__)
typedef long rt_atomic;
RT_INLINE long rt_atomic_load(rt_atomic *p) {
    return __atomic_load_n(p, __ATOMIC_SEQ_CST);
}
RT_INLINE long rt_atomic_exchange(rt_atomic *p, long value) {
    return __atomic_exchange_n(p, value, __ATOMIC_SEQ_CST);
}
RT_INLINE long rt_atomic_replace(rt_atomic *p, long expected, long value) {
    __atomic_compare_exchange_n(p, &expected, value, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    return expected;
}
#elif defined(_MSC_VER)
#include <intrin.h>
typedef volatile long rt_atomic;
RT_INLINE long rt_atomic_load(rt_atomic *p) {
#ifdef _M_X64
    long value = *p;
    _ReadWriteBarrier();
    return value;
#else
    return _InterlockedOr(p, 0);
#endif
}
RT_INLINE long rt_atomic_exchange(rt_atomic *p, long value) {
    return _InterlockedExchange(p, value);
}
RT_INLINE long rt_atomic_replace(rt_atomic *p, long expected, long value) {
    return _InterlockedCompareExchange(p, value, expected);
}
#else
#error "The thread pool needs the atomic operations of gcc, clang or MSVC"
#endif

/* How many pieces of one thread's share are taken, on a cache line of its own. */
typedef struct {
    rt_atomic count;
    char padding[64 - sizeof(rt_atomic)];
} rt_share;

/* The number of a piece to do, or -1 when none is left. A thread does its own `pieces`, then helps slower ones. */
RT_FUNCTION int rt_take_piece(rt_share *shares, int thread, int threads, int pieces) {
    for (int i = 0; i < threads; i++) {
        const int owner = (thread + i) % threads;
        for (long next = rt_atomic_load(&shares[owner].count); next < pieces;) {
            const long found = rt_atomic_replace(&shares[owner].count, next, next + 1);
            if (found == next) return owner * pieces + (int)next;
            next = found;
        }
    }
    return -1;
}

/* Tells the core that this thread is spinning. */
RT_INLINE void rt_pause(void) {
#if (defined(__GNUC__) || defined(__clang__)) && (defined(__x86_64__) || defined(__i386__))
    __builtin_ia32_pause();
#elif (defined(__GNUC__) || defined(__clang__)) && defined(__aarch64__)
    __asm__ __volatile__("isb");
#elif defined(_MSC_VER) && defined(_M_X64)
    _mm_pause();
#endif
}

/* A thread that can sleep while a word holds a value. Whoever changes the word from that value then calls wake. */
#ifdef _WIN32
#include <windows.h>
typedef struct {
    void (*body)(void *argument);
    void *argument;
    HANDLE handle;
    SRWLOCK lock;
    CONDITION_VARIABLE changed;
} rt_thread;
RT_FUNCTION DWORD WINAPI rt_thread_main(void *self) {
    ((rt_thread *)self)->body(((rt_thread *)self)->argument);
    return 0;
}
RT_FUNCTION int rt_thread_start(rt_thread *thread) {
    InitializeSRWLock(&thread->lock);
    InitializeConditionVariable(&thread->changed);
    thread->handle = CreateThread(NULL, 0, rt_thread_main, thread, 0, NULL);
    return thread->handle != NULL;
}
RT_FUNCTION void rt_thread_join(rt_thread *thread) {
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
}
RT_FUNCTION void rt_thread_sleep(rt_thread *thread, rt_atomic *word, long value) {
    AcquireSRWLockExclusive(&thread->lock);
    while (rt_atomic_load(word) == value) SleepConditionVariableSRW(&thread->changed, &thread->lock, INFINITE, 0);
    ReleaseSRWLockExclusive(&thread->lock);
}
RT_FUNCTION void rt_thread_wake(rt_thread *thread) {
    AcquireSRWLockExclusive(&thread->lock);
    ReleaseSRWLockExclusive(&thread->lock);
    WakeConditionVariable(&thread->changed);
}
RT_FUNCTION void rt_thread_yield(void) {
    SwitchToThread();
}
#else
#include <pthread.h>
#include <sched.h>
#include <unistd.h>
typedef struct {
    void (*body)(void *argument);
    void *argument;
    pid_t process; /* in a child of fork the thread is not there, and its lock may never be given up */
    pthread_t handle;
    pthread_mutex_t lock;
    pthread_cond_t changed;
} rt_thread;
RT_FUNCTION void *rt_thread_main(void *self) {
    ((rt_thread *)self)->body(((rt_thread *)self)->argument);
    return NULL;
}
RT_FUNCTION int rt_thread_start(rt_thread *thread) {
    thread->process = getpid();
    if (pthread_mutex_init(&thread->lock, NULL) != 0) return 0;
    if (pthread_cond_init(&thread->changed, NULL) == 0) {
        if (pthread_create(&thread->handle, NULL, rt_thread_main, thread) == 0) return 1;
        pthread_cond_destroy(&thread->changed);
    }
    pthread_mutex_destroy(&thread->lock);
    return 0;
}
RT_FUNCTION void rt_thread_join(rt_thread *thread) {
    if (thread->process != getpid()) return;
    pthread_join(thread->handle, NULL);
    pthread_cond_destroy(&thread->changed);
    pthread_mutex_destroy(&thread->lock);
}
RT_FUNCTION void rt_thread_sleep(rt_thread *thread, rt_atomic *word, long value) {
    pthread_mutex_lock(&thread->lock);
    while (rt_atomic_load(word) == value) pthread_cond_wait(&thread->changed, &thread->lock);
    pthread_mutex_unlock(&thread->lock);
}
RT_FUNCTION void rt_thread_wake(rt_thread *thread) {
    if (thread->process != getpid()) return;
    pthread_mutex_lock(&thread->lock);
    pthread_mutex_unlock(&thread->lock);
    pthread_cond_signal(&thread->changed);
}
RT_FUNCTION void rt_thread_yield(void) {
    sched_yield();
}
#endif

/* A worker goes from IDLE to ASLEEP, and from POSTED through TAKEN to IDLE. The pool's user sets POSTED and STOPPED,
   and may take a task back, from POSTED to IDLE. */
enum { RT_WORKER_IDLE, RT_WORKER_ASLEEP, RT_WORKER_POSTED, RT_WORKER_TAKEN, RT_WORKER_STOPPED };

typedef struct {
    char padding[64]; /* keeps each state in a cache line of its own */
    rt_atomic state;
    void (*task)(void *argument, int index);
    void *argument;
    int index;
    rt_thread thread;
} rt_worker;

/* The built-in pool's storage. It must not move between start and stop. */
typedef struct {
    rt_pool pool;
    rt_atomic busy;
    rt_worker workers[RT_POOL_MAX_THREADS - 1];
} rt_thread_pool;

/* Moves the worker from one state to another, and tells whether it was in the first. */
RT_INLINE int rt_worker_move(rt_worker *worker, long from, long to) {
    return rt_atomic_load(&worker->state) == from && rt_atomic_replace(&worker->state, from, to) == from;
}

RT_FUNCTION void rt_worker_signal(rt_worker *worker, long state) {
    if (rt_atomic_exchange(&worker->state, state) == RT_WORKER_ASLEEP) rt_thread_wake(&worker->thread);
}

RT_FUNCTION void rt_worker_main(void *self) {
    rt_worker *worker = (rt_worker *)self;
    int spins = 0;
    while (rt_atomic_load(&worker->state) != RT_WORKER_STOPPED) {
        if (rt_worker_move(worker, RT_WORKER_POSTED, RT_WORKER_TAKEN)) {
            worker->task(worker->argument, worker->index);
            rt_atomic_exchange(&worker->state, RT_WORKER_IDLE);
            spins = 0;
        } else if (spins < RT_POOL_SPINS) {
            rt_pause();
            spins++;
        } else if (rt_worker_move(worker, RT_WORKER_IDLE, RT_WORKER_ASLEEP)) {
            rt_thread_sleep(&worker->thread, &worker->state, RT_WORKER_ASLEEP);
            spins = 0;
        }
    }
}

RT_FUNCTION void rt_worker_await(rt_worker *worker) {
    for (int spins = 0; rt_atomic_load(&worker->state) == RT_WORKER_TAKEN; spins += spins < RT_POOL_SPINS) {
        if (spins < RT_POOL_SPINS)
            rt_pause();
        else
            rt_thread_yield();
    }
}

/* Task i goes to the same worker every time, which keeps its data in that core's cache. The caller does task 0, then
   any that a worker has not begun, so a worker without a core holds nobody up. A caller that finds the pool in use
   does all its tasks itself. */
RT_FUNCTION void rt_thread_pool_run(void *context, void (*task)(void *argument, int index), void *argument, int count) {
    rt_thread_pool *storage = (rt_thread_pool *)context;
    int helpers = (int)rt_min(count, storage->pool.threads) - 1;
    if (helpers <= 0 || rt_atomic_exchange(&storage->busy, 1)) {
        for (int i = 0; i < count; i++) task(argument, i);
        return;
    }
    for (int i = 0; i < helpers; i++) {
        storage->workers[i].task = task;
        storage->workers[i].argument = argument;
        rt_worker_signal(&storage->workers[i], RT_WORKER_POSTED);
    }
    task(argument, 0);
    for (int i = helpers + 1; i < count; i++) task(argument, i);
    for (int i = 0; i < helpers; i++)
        if (rt_worker_move(&storage->workers[i], RT_WORKER_POSTED, RT_WORKER_IDLE)) task(argument, i + 1);
    for (int i = 0; i < helpers; i++) rt_worker_await(&storage->workers[i]);
    rt_atomic_exchange(&storage->busy, 0);
}

/* Starts a pool of `threads` threads, of which the caller is one. If the system refuses some, the pool works with
   fewer; the result's `threads` tells how many. */
RT_FUNCTION const rt_pool *rt_thread_pool_start(rt_thread_pool *storage, int threads) {
    rt_pool *pool = &storage->pool;
    pool->run = rt_thread_pool_run;
    pool->context = storage;
    storage->busy = 0;
    for (pool->threads = 1; pool->threads < rt_min(threads, RT_POOL_MAX_THREADS); pool->threads++) {
        rt_worker *worker = &storage->workers[pool->threads - 1];
        worker->state = RT_WORKER_IDLE;
        worker->index = pool->threads;
        worker->thread.body = rt_worker_main;
        worker->thread.argument = worker;
        if (!rt_thread_start(&worker->thread)) break;
    }
    return pool;
}

/* Ends the workers. No run may be in progress. Later runs use the caller's thread alone. */
RT_FUNCTION void rt_thread_pool_stop(rt_thread_pool *storage) {
    for (; storage->pool.threads > 1; storage->pool.threads--) {
        rt_worker *worker = &storage->workers[storage->pool.threads - 2];
        rt_worker_signal(worker, RT_WORKER_STOPPED);
        rt_thread_join(&worker->thread);
    }
}
