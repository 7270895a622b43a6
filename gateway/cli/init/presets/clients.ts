/** The built-in tools of each coding agent, as its hook names them. A tool that is not here falls to the config's default. */
import { clientPreset } from "./client-rules.ts";
import type { Preset } from "./preset.ts";

export const CLIENT_PRESETS: readonly Preset[] = [
  clientPreset({
    name: "claude-code",
    checkedAgainst: "Claude Code 2.1.358",
    shell: { tool: "Bash", others: "Monitor PowerShell" },
    pathInputs: "file_path notebook_path path",
    read: "Read",
    glob: "Glob",
    search: { tool: "Grep", folders: "path", globs: "glob" },
    // Not `dangerouslyDisableSandbox`.
    plainInputs: `description timeout run_in_background offset limit pages allow_large pattern glob type output_mode head_limit multiline
      context -A -B -C -i -n -o`,
    change: "Edit MultiEdit Write NotebookEdit",
    web: "WebFetch WebSearch",
    own: `TodoWrite TaskCreate TaskGet TaskList TaskUpdate TaskOutput TaskStop BashOutput KillShell AskUserQuestion
      EnterPlanMode ExitPlanMode ToolSearch`,
    subagent: { tool: "Agent Task", inputs: "description prompt subagent_type model effort run_in_background" },
  }),
  clientPreset({
    name: "codex",
    checkedAgainst: "Codex 0.177",
    shell: { tool: "Bash" },
    pathInputs: "path",
    read: "view_image",
    plainInputs: "description detail",
    patch: { tool: "apply_patch", text: "args.command" },
    own: "update_plan request_user_input",
  }),
  clientPreset({
    name: "gemini",
    checkedAgainst: "Gemini CLI 0.72.0",
    shell: { tool: "run_shell_command", folders: "dir_path" },
    pathInputs: "file_path dir_path",
    read: "read_file list_directory",
    glob: "glob",
    search: { tool: "grep_search search_file_content", folders: "dir_path", globs: "include_pattern" },
    readMany: { tool: "read_many_files", paths: "args.include" },
    // Not `no_ignore`, and not `additional_permissions`.
    plainInputs: `description is_background start_line end_line offset limit ignore file_filtering_options pattern case_sensitive
      respect_git_ignore respect_gemini_ignore include_pattern exclude_pattern names_only max_matches_per_file total_max_matches
      fixed_strings context after before wait_for_previous`,
    change: "replace write_file",
    web: "web_fetch google_web_search",
    own: `write_todos ask_user update_topic complete_task get_internal_docs activate_skill enter_plan_mode exit_plan_mode tracker_create_task
      tracker_update_task tracker_get_task tracker_list_tasks tracker_add_dependency tracker_visualize`,
  }),
  clientPreset({
    name: "cursor",
    checkedAgainst: "Cursor's built-in tools",
    shell: { tool: "Shell", folders: "cwd working_directory" },
    pathInputs: "file_path path",
    read: "Read",
    search: { tool: "Grep", folders: "file_path path", globs: "glob" },
    plainInputs: "description timeout offset limit pattern glob output_mode",
    change: "Write Delete",
    web: "WebFetch",
  }),
  clientPreset({
    name: "copilot",
    checkedAgainst: "Copilot CLI's built-in tools",
    shell: { tool: "bash", others: "powershell" },
    pathInputs: "path",
    read: "view",
    glob: "glob",
    search: { tool: "grep rg", folders: "path", globs: "glob" },
    plainInputs:
      "description initial_wait view_range pattern glob type output_mode head_limit multiline -A -B -C -i -n",
    change: "create edit str_replace_editor",
    patch: { tool: "apply_patch", text: `args.?input.orValue(args.?patch.orValue(""))` },
    web: "web_fetch web_search",
    own: "update_todo ask_user report_intent",
  }),
];
