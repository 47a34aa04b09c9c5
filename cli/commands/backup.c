#include "manager/store/backup.h"
#include "cli/command.h"
#include "cli/service.h"
#include "cli/terminal.h"

static const struct option_entry options[] = {
    {"data-dir", 0, OPTION_TEXT, "DIR", "The manager's folder (default ~/.local/share/ferry)"},
    {0},
};

static int run_backup(const struct arguments *arguments, struct error *error)
{
    SCOPED_FREE char *folder = service_data_folder(arguments, error);
    if (!folder || backup_copy(folder, arguments->words[0], error) < 0)
        return -1;
    terminal_print("backed up %s to %s", folder, arguments->words[0]);
    return 0;
}

static int run_restore(const struct arguments *arguments, struct error *error)
{
    SCOPED_FREE char *folder = service_data_folder(arguments, error);
    if (!folder || backup_copy(arguments->words[0], folder, error) < 0)
        return -1;
    terminal_print("restored %s to %s; start the manager on it", arguments->words[0], folder);
    return 0;
}

const struct command backup_command = {
    .name = "backup",
    .usage = "FOLDER [--data-dir DIR]",
    .summary = "Copy the manager's database and keys to a new folder",
    .details =
        "Run it on the manager's machine. The manager may be running, and is not held up.\n"
        "The copy holds private keys and the admin's token, so keep it as safe as they are.\n",
    .examples = "  ferry backup /backups/ferry-monday --data-dir /var/lib/ferry\n",
    .options = COMMAND_OPTIONS(options),
    .least_words = 1,
    .most_words = 1,
    .words = COMMAND_WORDS_FOLDERS,
    .run = run_backup,
};

const struct command restore_command = {
    .name = "restore",
    .usage = "FOLDER [--data-dir DIR]",
    .summary = "Make a new data folder from a backup",
    .details =
        "FOLDER is a backup, or a disk snapshot of a data folder. DIR must be new or empty,\n"
        "so stop the manager and move its old folder away first. Running jobs go on.\n",
    .examples = "  mv /var/lib/ferry /var/lib/ferry.old\n"
                "  ferry restore /backups/ferry-monday --data-dir /var/lib/ferry\n",
    .options = COMMAND_OPTIONS(options),
    .least_words = 1,
    .most_words = 1,
    .words = COMMAND_WORDS_FOLDERS,
    .run = run_restore,
};
