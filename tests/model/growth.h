/* Whether the process holds more of anything as time goes on. Needs the emulated device. */
#ifndef TS_TESTS_MODEL_GROWTH_H
#define TS_TESTS_MODEL_GROWTH_H

#include <stdbool.h>

/* Call when the workers are idle and have freed their memory. `progress` goes from 0 to 1. */
void growth_sample(double progress);
/* Prints the figures. Returns false if something grew, or if there are too few samples to tell. */
bool growth_report(void);

#endif
