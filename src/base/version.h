#pragma once

// CMakeLists.txt reads this line.
#define DDPBENCH_VERSION "0.2.0"
