/* Answers the shell scripts of "ferry completion", from the table of commands and the manager. */
#pragma once

#define COMPLETE_COMMAND "__complete"
/* An answer that leaves the word to the shell. */
#define COMPLETE_FILES ":files"

/* `line` is what follows the program, up to the word under the cursor, which may be empty, and then
 * NULL. Prints a line for each word that may replace that one: the word, and perhaps a tab and a
 * description. Returns the exit code. */
int complete_line(char **line);
