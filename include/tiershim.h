/* The public interface of tiershim. */
#ifndef TIERSHIM_H
#define TIERSHIM_H

#define TIERSHIM_VERSION "0.1.0"

#endif
