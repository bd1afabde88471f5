// Stops a build for an older standard at its first line. Every public header reaches this one.
#pragma once

#if __cplusplus < 202002L
// A missing file ends the compilation, where #error would go on to a thousand more errors.
#include <dripgate needs C++20: compile with -std=c++20>
#endif
