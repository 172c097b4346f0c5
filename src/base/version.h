#ifndef BASE_VERSION_H
#define BASE_VERSION_H

// CMakeLists.txt reads this line.
#define DDPBENCH_VERSION "0.1.0"

#endif
