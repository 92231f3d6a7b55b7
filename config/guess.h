/* Works out which name a misspelt one was meant to be. */
#ifndef TS_CONFIG_GUESS_H
#define TS_CONFIG_GUESS_H

/* Set `typed` alone, then offer each valid name to ts_guess_consider. */
struct ts_guess {
    const char *typed;
    const char *best; /* NULL while nothing is close */
    unsigned cost;
};

void ts_guess_consider(struct ts_guess *guess, const char *name);

/* Insertions, deletions, replacements and swaps between two names; UINT_MAX for very long ones. */
unsigned ts_name_distance(const char *a, const char *b);

#endif
