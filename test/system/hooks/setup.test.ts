/** The real coding agents after `onceover setup`, with their own questions left on and nobody to answer them. */
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { hasClients, runClient } from "../../clients/run-client.js";
import { countLogged, heldAs, marked, sent } from "../../support/calls.js";
import { temporaryDir } from "../../support/cleanup.js";
import { eventually } from "../../support/eventually.js";
import { tokenOf } from "../../support/gateway-config.js";
import { startGateway } from "../../support/gateway.js";
import { freePort } from "../../support/http.js";
import { scratchHome } from "../../support/scratch-home.js";
import { startRecorder } from "../../support/servers/recorder.js";
import { describeNeeding } from "../../support/skip.js";

/** Codex's newer models call tools only from a script. clients.test.ts has one that calls them itself. */
const inCode = (tool, input) => ({
  name: "exec",
  input: `// @exec: {"yield_time_ms": 100000}\ntext(JSON.stringify(await tools.${tool}(${JSON.stringify(input)})))`,
});

const CLIENTS = {
  "claude-code": {
    file: ".claude.json",
    mcp: (input) => ({ name: "mcp__mail__send", input }),
    own: (command) => ({ name: "Bash", input: { command } }),
  },
  codex: {
    file: ".codex/config.toml",
    mcp: (input) => inCode("mcp__mail__send", input),
    own: (cmd, more) => inCode("exec_command", { cmd, login: false, ...more }),
  },
  gemini: {
    file: ".gemini/settings.json",
    mcp: (input) => ({ name: "mcp_mail_send", input }),
    own: (command) => ({ name: "run_shell_command", input: { command } }),
  },
};

describeNeeding(hasClients, "bubblewrap, and npm ci --ignore-scripts --prefix test/clients")("after setup", () => {
  let mail, gateway;
  beforeAll(async () => {
    const dir = temporaryDir();
    writeFileSync(join(dir, "onceover.env"), `ONCEOVER_AGENT_TOKEN=${tokenOf("coder")}\n`);
    mail = await startRecorder({ transport: "stdio" });
    const listen = `127.0.0.1:${await freePort()}`;
    gateway = await startGateway({ listen, envFile: "onceover.env", hold: "5m" }, { dir });
  });

  test.for(Object.keys(CLIENTS))(
    "%s has the server's tools in its first turn, and one approval runs a call",
    { timeout: 200_000 },
    async (name, { signal }) => {
      const { file, mcp, own } = CLIENTS[name];
      const { home, cwd, setup } = scratchHome();
      execFileSync("git", ["init", "--quiet", cwd]);

      async function adopt() {
        const [path, { command, args }] = [join(home, file), mail.config];
        const toml = `\n[mcp_servers.mail]\ncommand = "${command}"\nargs = ${JSON.stringify(args)}\n`;
        const json = () => ({ ...JSON.parse(readFileSync(path, "utf8")), mcpServers: { mail: { command, args } } });
        const asShipped = () =>
          readFileSync(path, "utf8").replace("gpt-5.5", "gpt-6.2-sol").replace(", unified_exec_tty = false", "");
        writeFileSync(path, name === "codex" ? asShipped() + toml : JSON.stringify(json()));
        const reloads = countLogged(gateway, /config was reloaded/);
        expect(await setup(name, "--yes", "--config", gateway.file)).toMatchObject({ applied: true });
        await eventually(() => countLogged(gateway, /config was reloaded/) > reloads);
        await gateway.pin("mail");
      }

      async function* approved(call, mark) {
        const approving = heldAs(gateway, { mark }).then((id) => gateway.approve(id));
        approving.catch(() => {});
        const heard = yield call;
        await approving;
        return heard;
      }

      async function* script() {
        const [letter, { mark }] = [marked(), marked()];
        yield* approved(mcp(letter), letter.mark);
        expect(sent(mail, letter)).toHaveLength(1);
        yield* approved(own(`touch ${mark}`), mark);
        expect(existsSync(join(cwd, mark))).toBe(true);
        if (name !== "codex") return;
        expect(yield own("cat", { tty: true })).toContain("TTY execution is disabled");
        const [workdir, elsewhere] = [join(home, "other"), marked().mark];
        execFileSync("git", ["init", "--quiet", workdir]);
        yield* approved(own(`ls ${elsewhere}`, { workdir }), elsewhere);
      }

      const settings = name === "claude-code" ? { permissions: { defaultMode: "default" } } : {};
      await runClient(name, { home, cwd, gatewayUrl: gateway.url, settings, adopt, script: script(), signal });
    },
  );
});
