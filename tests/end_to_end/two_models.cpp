// Runs two models from several threads at once, and prints the outputs when all threads agree on them.
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#include "detector.h"
#include "scanner.h"

static std::vector<float> ramp(size_t count) {
    std::vector<float> values(count);
    for (size_t i = 0; i < count; i++) values[i] = static_cast<float>(i % 17) / 8 - 1;
    return values;
}

static std::vector<float> run_both() {
    std::vector<float> outputs(DETECTOR_OUT_HEAT_COUNT + DETECTOR_OUT_CLASSES_COUNT + SCANNER_OUT_LETTERS_COUNT);
    std::vector<char> workspace(DETECTOR_WORKSPACE_SIZE + SCANNER_WORKSPACE_SIZE);
    std::vector<float> image = ramp(DETECTOR_IN_IMAGE_COUNT), line = ramp(SCANNER_IN_IMAGE_COUNT);

    detector_inputs detector_in = {};
    detector_outputs detector_out = {};
    detector_in.image = image.data();
    detector_out.heat = outputs.data();
    detector_out.classes = detector_out.heat + DETECTOR_OUT_HEAT_COUNT;
    scanner_inputs scanner_in = {};
    scanner_outputs scanner_out = {};
    scanner_in.image = line.data();
    scanner_out.letters = detector_out.classes + DETECTOR_OUT_CLASSES_COUNT;

    for (int round = 0; round < 200; round++) {
        if (detector_run(workspace.data(), &detector_in, &detector_out) != DETECTOR_OK) std::abort();
        if (scanner_run(workspace.data(), &scanner_in, &scanner_out) != SCANNER_OK) std::abort();
    }
    return outputs;
}

int main() {
    std::vector<std::vector<float>> answers(4);
    std::vector<std::thread> threads;
    for (auto &answer : answers) threads.emplace_back([&answer] { answer = run_both(); });
    for (auto &thread : threads) thread.join();
    for (auto &answer : answers) {
        if (answer != answers[0]) return 1;
    }
    std::fwrite(answers[0].data(), sizeof(float), answers[0].size(), stdout);
}
