/* The real driver wipes released memory, and on a full card new memory has to wait for that. */
#ifndef TS_TESTS_EMU_CORE_SCRUB_H
#define TS_TESTS_EMU_CORE_SCRUB_H

void emu_scrub_begin(void);
/* Waits, if it is within TSEMU_SCRUB_US of that. */
void emu_scrub_wait(void);

#endif
