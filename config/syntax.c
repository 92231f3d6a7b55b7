/* inih gets one trimmed line at a time, so that indentation never continues a value. Headers stay
 * here, because inih cuts their names at 49 bytes and says nothing of empty sections. */
#include "config/syntax.h"

#include "config/text.h"

#include <ini.h>
#include <string.h>

/* Debian and Ubuntu patch these in. Other builds of inih lack them, and then a line longer than
 * inih's buffer is refused, and " ;" starts a comment even between quotes. */
/* NOLINTBEGIN(readability-redundant-declaration) */
extern bool ini_allow_inline_comments __attribute__((weak));
extern bool ini_use_stack __attribute__((weak));
extern int ini_initial_alloc __attribute__((weak));
extern int ini_max_line __attribute__((weak));
/* NOLINTEND(readability-redundant-declaration) */

struct reader {
    char *rest;
    unsigned line;
    const char *unanswered; /* given to inih, which has not called back for it */
    const struct ts_syntax_listener *listener;
    const char *path;
    struct ts_problems *problems;
};

static void configure_inih(size_t text_length)
{
    if (&ini_allow_inline_comments)
        ini_allow_inline_comments = false;
    if (&ini_use_stack && &ini_initial_alloc && &ini_max_line) {
        /* The stack may be a small one, of some thread of the program's. */
        ini_use_stack = false;
        ini_initial_alloc = ini_max_line = (int)(text_length + sizeof "\r\n");
    }
}

static bool is_blank_or_comment(const char *text)
{
    return !*text || *text == '#' || *text == ';';
}

static char *header_name(struct reader *reader, char *line)
{
    char *end = strchr(line, ']');
    if (!end) {
        ts_problem(reader->problems, reader->path, reader->line, "'%s' lacks its closing ]",
                   ts_excerpt(line).text);
        return NULL;
    }
    const char *after = ts_trim(end + 1);
    if (!is_blank_or_comment(after)) {
        ts_problem(
            reader->problems, reader->path, reader->line,
            "'%s' follows the section's name; give it a line of its own, or start a comment with #",
            ts_excerpt(after).text);
        return NULL;
    }
    *end = '\0';
    return ts_trim(line + 1);
}

static char *next_entry(char *buffer, int size, void *stream)
{
    struct reader *reader = stream;
    /* inih itself would name only the first such line. */
    if (reader->unanswered)
        ts_problem(reader->problems, reader->path, reader->line,
                   "'%s' is not a setting; write key = value, or start a comment with #",
                   ts_excerpt(reader->unanswered).text);
    reader->unanswered = NULL;

    while (reader->rest) {
        char *line = strsep(&reader->rest, "\n");
        ts_plain_width(line, "=:");
        line = ts_trim(line);
        size_t length = strlen(line);
        reader->line++;
        if (is_blank_or_comment(line))
            continue;
        if (*line == '[') {
            reader->listener->section(reader->listener->context, reader->line,
                                      header_name(reader, line));
        } else if (length + sizeof "\r\n" > (size_t)size) {
            ts_problem(reader->problems, reader->path, reader->line,
                       "this build of inih cannot read a line so long; keep it under %d bytes",
                       size - 2);
        } else {
            reader->unanswered = line;
            return memcpy(buffer, line, length + 1);
        }
    }
    return NULL;
}

static int on_entry(void *stream, const char *section, const char *key, const char *value)
{
    (void)section;
    struct reader *reader = stream;
    if (key && *key && value) {
        reader->unanswered = NULL;
        reader->listener->entry(reader->listener->context, reader->line, key, value);
    }
    return 1;
}

void ts_syntax_read(char *text, const struct ts_syntax_listener *listener, const char *path,
                    struct ts_problems *problems)
{
    struct reader reader = {.rest = text, .listener = listener, .path = path, .problems = problems};
    configure_inih(strlen(text));
    if (ini_parse_stream(next_entry, &reader, on_entry, &reader) < 0)
        ts_problem(problems, path, 0, "out of memory");
}
