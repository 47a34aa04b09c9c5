/* CSV on standard output. */
#pragma once

/* A quoted cell that a spreadsheet takes as text, and the comma after it. */
void csv_print_text(const char *text);
