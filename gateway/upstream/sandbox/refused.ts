/** Why a sandboxed server is not started. Agents see the message, so it names settings and never a path. */
export class SandboxRefused extends Error {}
