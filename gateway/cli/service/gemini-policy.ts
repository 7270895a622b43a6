/**
 * Gemini CLI's admin policy. No setting keeps its hook on: a user's settings can disable or shadow it, and none runs in an
 * untrusted folder or over ACP. Nor can a policy tell whether it ran, since the model can send any input that a hook can.
 * So these rules have a person asked about whatever changes or sends, with or without the hook.
 */
const EDITS_AND_FETCH = ["write_file", "replace", "web_fetch"];
const TOOLS = ["run_shell_command", ...EDITS_AND_FETCH, "google_web_search"];

/** Under a rule with no pattern, it runs the commands that it thinks safe, and with `--yolo` those that it cannot parse. */
const ANY_INPUT = { argsPattern: "." };

/** They outrank a user's rules, and have the lowest priorities so that an admin's other rules outrank them. */
const RULES = [
  { toolName: TOOLS, ...ANY_INPUT, decision: "ask_user", priority: 0 },
  // With no pattern the model is not offered the tool, so no approval is spent on it.
  { toolName: TOOLS, interactive: false, decision: "deny", priority: 1 },
  { toolName: "run_shell_command", modes: ["plan"], decision: "deny", priority: 1 },
  // An agent can be remote, and the question about one goes by a rule for its own name, which a user can write.
  { toolName: "invoke_agent", decision: "deny", priority: 0 },
  // In this mode it skips their question, whatever a policy says.
  {
    toolName: EDITS_AND_FETCH,
    modes: ["autoEdit"],
    ...ANY_INPUT,
    decision: "deny",
    priority: 1,
    denyMessage:
      "Onceover's service refuses this while edits are accepted automatically. Tell the user to press Shift+Tab.",
  },
];

export const GEMINI_POLICY = [
  "# Onceover writes this file anew. Put your own rules in another.",
  ...RULES.flatMap((rule) => [
    "\n[[rule]]",
    ...Object.entries(rule).map(([key, value]) => `${key} = ${JSON.stringify(value)}`),
  ]),
  "",
].join("\n");
