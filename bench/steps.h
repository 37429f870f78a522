/* Put in front of a generated file, this times each kernel call while steps_recording is set. */
#pragma once

extern int steps_recording;
void steps_start(void);
void steps_stop(int index, const char *kernel, const char *source, double flops, double bytes);

#define NET_STEP(index, kernel, source, flops, bytes, ...)                                                             \
    do {                                                                                                               \
        if (__builtin_expect(steps_recording, 0)) steps_start();                                                       \
        __VA_ARGS__;                                                                                                   \
        if (__builtin_expect(steps_recording, 0)) steps_stop(index, kernel, source, (double)(flops), (double)(bytes)); \
    } while (0)
