/* The scripts only pass the line to cli/complete.c, so they know no command or flag. */
#include "cli/command.h"
#include "cli/commands/complete.h"
#include "common/base/text.h"

/* Bash splits words at "=" and ":", so the line is split afresh, and the part of each answer that
 * bash takes for an earlier word is cut off. */
static const char bash_script[] =
    "# shellcheck shell=bash\n"
    "_ferry() {\n"
    "  local line=${COMP_LINE:0:COMP_POINT} words answer settled\n"
    "  # shellcheck disable=SC2162  # A backslash keeps a space within its word.\n"
    "  IFS=$' \\t' read -a words <<<\"${line//[\\\"\\']/}\"\n"
    "  [[ $line != *[^\\\\][[:space:]] ]] || words+=('')\n"
    "  settled=${words[${#words[@]} - 1]%\"$2\"}\n"
    "  words=(\"${words[@]/#\\~\\//$HOME/}\")\n"
    "  COMPREPLY=()\n"
    "  while IFS=$'\\t' read -r answer _; do\n"
    "    if [[ $answer == " COMPLETE_FILES " ]]; then\n"
    "      compopt -o default\n"
    "    else\n"
    "      COMPREPLY+=(\"${answer#\"$settled\"}\")\n"
    "    fi\n"
    "  done < <(\"${words[0]}\" " COMPLETE_COMMAND " \"${words[@]:1}\" 2>/dev/null </dev/null)\n"
    "}\n"
    "complete -F _ferry ferry\n";

static const char zsh_script[] = "#compdef ferry\n"
                                 "_ferry() {\n"
                                 "  local -a line answers\n"
                                 "  line=(\"${(@Q)words[1,CURRENT-1]}\" \"$PREFIX\")\n"
                                 "  line=(\"${(@)line/#\\~\\//$HOME/}\")\n"
                                 "  answers=(${(f)\"$(\"$line[1]\" " COMPLETE_COMMAND
                                 " \"${(@)line[2,-1]}\" 2>/dev/null </dev/null)\"})\n"
                                 "  if [[ $answers[1] == " COMPLETE_FILES " ]]; then\n"
                                 "    compset -P '-*='\n"
                                 "    _files\n"
                                 "  else\n"
                                 "    answers=(\"${(@)answers/$'\\t'/:}\")\n"
                                 "    _describe ferry answers\n"
                                 "  fi\n"
                                 "}\n"
                                 "if [[ $funcstack[1] == _ferry ]]; then\n"
                                 "  _ferry \"$@\"\n"
                                 "else\n"
                                 "  compdef _ferry ferry\n"
                                 "fi\n";

static const char fish_script[] =
    "function __ferry_complete\n"
    "    set -l line (commandline -opc | string replace -r '^~/' \"$HOME/\")\n"
    "    set -l word (commandline -ct)\n"
    "    set -l answers ($line[1] " COMPLETE_COMMAND
    " $line[2..] \"$word\" 2>/dev/null </dev/null)\n"
    "    if test \"$answers[1]\" = " COMPLETE_FILES "\n"
    "        set -l flag (string match -r -- '^-[^=]*=' \"$word\")\n"
    "        set -l path (string replace -r -- '^-[^=]*=' '' \"$word\")\n"
    "        set answers \"$flag\"(__fish_complete_path \"$path\")\n"
    "    end\n"
    "    string join -- \\n $answers\n"
    "end\n"
    "complete -c ferry -f -a '(__ferry_complete)'\n";

static int run(const struct arguments *arguments, struct error *error)
{
    const char *shell = arguments->words[0];
    const char *script = text_equal(shell, "bash")   ? bash_script
                         : text_equal(shell, "zsh")  ? zsh_script
                         : text_equal(shell, "fish") ? fish_script
                                                     : NULL;
    if (!script)
        return command_misused(error, "the shell is bash, zsh or fish, not \"%s\"", shell);
    fputs(script, stdout);
    return 0;
}

const struct command completion_command = {
    .name = "completion",
    .usage = "bash|zsh|fish",
    .summary = "Print a script that makes a shell complete commands, flags and names",
    .details =
        "Installing Ferry puts these scripts where the shells find them. Names come from the\n"
        "manager and the namespace that the line so far would use.\n",
    .examples = "  source <(ferry completion bash)\n"
                "  ferry completion fish | source\n",
    .options = (const struct option_entry *const[]){help_options, NULL},
    .least_words = 1,
    .most_words = 1,
    .words = COMMAND_WORDS_CHOICES,
    .run = run,
};
