/* Counts what takes memory, and makes it fail on request. */
#include "tests/cuda/emulator/resources.h"

#include "tests/cuda/emulator/emulator.h"

#include <cstdlib>
#include <string>

namespace {

int live = 0, acquired = 0, waits = 0;

} // namespace

/* LC_EMULATOR_FAILING=N fails request N, and N+ the later ones too. A new value counts anew. */
bool emulator::request_memory() {
    const auto lock = lock_runtime();
    static std::string schedule;
    static long requests = 0;
    const char *value = getenv("LC_EMULATOR_FAILING");
    if (schedule != (value ? value : "")) {
        schedule = value ? value : "";
        requests = 0;
    }
    char *rest = nullptr;
    const long failing = strtol(schedule.c_str(), &rest, 10);
    requests++;
    return *rest == '+' ? requests < failing : requests != failing;
}

bool emulator::acquire_resource() {
    const auto lock = lock_runtime();
    const bool is_granted = request_memory();
    live += is_granted;
    acquired += is_granted;
    return is_granted;
}

void emulator::release_resource() {
    const auto lock = lock_runtime();
    live--;
}

int emulator_live_resources() {
    const auto lock = emulator::lock_runtime();
    return live;
}

int emulator_acquired_resources() {
    const auto lock = emulator::lock_runtime();
    return acquired;
}

void emulator::count_wait() {
    const auto lock = lock_runtime();
    waits++;
}

int emulator_waits() {
    const auto lock = emulator::lock_runtime();
    return waits;
}
