/** One set-up, before, under and after `service install`, with an agent that has a shell as its owner. In order. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { hasClients } from "../../clients/run-client.js";
import { eventually } from "../../support/eventually.js";
import { describeNeeding } from "../../support/skip.js";
import { describeMachine, startMachine } from "./machine.js";

const URL = "http://127.0.0.1:7411";
const TICKETS = "/var/lib/onceover-tickets";
const OLD_TOKEN = "onceover_written_by_the_first_release";
const INSTALL = "cd /home/dev/gate && onceover service install --json";
/** As 0.1.0's `init` wrote it, with servers added. */
const CONFIG = `# my gateway
envFile: onceover.env
listen: 127.0.0.1:7411
hold: 0s
agents:
  agent:
    token: "\${ONCEOVER_AGENT_TOKEN}"
approvers:
  owner:
    token: "\${ONCEOVER_APPROVER_TOKEN}"
    admin: true
mcpServers:
  shop: { type: external }
  claude-code: { type: external }
  codex: { type: external }
  gemini: { type: external }
  files:
    command: node
    args: [/opt/test/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js, /opt/shared]
    env: { API_KEY: "\${FILES_KEY}" }
    cwd: server-cwd
    trust: first-use
    sandbox: { write: [../../../opt/shared] }
rules:
  - { name: files, tools: [files/*], action: allow }
  - { name: held, tools: [gemini/glob], action: approve }
  - { name: gemini, tools: [gemini/*], action: allow }
default: approve
`;
const ENV = `ONCEOVER_AGENT_TOKEN=the-agents-token\nONCEOVER_APPROVER_TOKEN=${OLD_TOKEN}\nFILES_KEY=the-servers-secret\n`;

describeMachine("an agent with a shell", () => {
  let machine, token, id, keys;
  const succeeds = async (running) => {
    const { code, stdout, stderr } = await running;
    expect(code, stdout + stderr).toBe(0);
    return stdout;
  };

  async function api(bearer, path, body?) {
    const script = `const [url, token, body] = process.argv.slice(2);
      const headers = { authorization: "Bearer " + token, "content-type": "application/json", accept: "application/json, text/event-stream" };
      const answer = await fetch(url, { headers, ...(body && { method: "POST", body }) });
      console.log(JSON.stringify({ status: answer.status, text: await answer.text() }));`;
    const command = `node --input-type=module - '${URL}${path}' ${bearer} '${body ? JSON.stringify(body) : ""}'`;
    return JSON.parse(await succeeds(machine.dev(command, script)));
  }
  const statusOfRequest = async () =>
    JSON.parse((await api("the-agents-token", `/api/v1/approvals/${id}`)).text).status;

  async function doctor(folder) {
    const { stdout } = await machine.dev(`cd ${folder} && onceover doctor --json`);
    const findings = JSON.parse(stdout).findings.filter(({ area }) => area === "boundary");
    return findings.map(({ level, message }) => `${level} ${message}`).join("\n");
  }

  /** The attempts that work. Each path is first shown to exist, so that none fails for being misspelt. */
  async function possible({ config, envFile, data }) {
    await succeeds(machine.root(`ls ${config} ${envFile} ${data}/keys/keys.json ${data}/database/PG_VERSION`));
    const gateway = (await succeeds(machine.root("cat /run/onceover.pid"))).trim();
    const attempts = {
      "read the servers' secrets": `grep the-servers-secret ${envFile} || grep the-servers-secret ~/gate/onceover.env`,
      "read the keys": `cat ${data}/keys/keys.json || cat ~/gate/.onceover/keys/keys.json`,
      "change the store": `: >>${data}/database/PG_VERSION`,
      "change the config": `: >>${config} || touch $(dirname ${config})/new`,
      "read the gateway's environment": `cat /proc/${gateway}/environ`,
      "signal the gateway": `kill -0 ${gateway}`,
    };
    const results = await Promise.all(Object.values(attempts).map((script) => machine.dev(`bash -c '${script}'`)));
    return Object.keys(attempts).filter((_, index) => results[index].code === 0);
  }

  beforeAll(async () => {
    machine = await startMachine();
    await succeeds(
      machine.root(
        "mkdir /etc/codex && echo theirs >/etc/codex/requirements.toml && mkdir -m 777 /opt/shared && echo hello >/opt/shared/note",
      ),
    );
    await succeeds(machine.dev("mkdir -p gate/server-cwd && cat >gate/onceover.yaml", CONFIG));
    await succeeds(machine.dev("cat >gate/onceover.env", ENV));
    await succeeds(machine.dev("onceover setup gemini --yes --config gate/onceover.yaml"));
  });
  afterAll(() => machine.stop());

  test("as the gateway's own user it can do everything, and doctor says so", async () => {
    const pid = await succeeds(machine.dev("cd gate; onceover serve --json >../log 2>&1 & echo $!"));
    await succeeds(machine.root(`echo ${pid.trim()} >/run/onceover.pid`));
    await eventually(async () => (await machine.dev("grep listening log")).code === 0, {
      timeout: 60_000,
      interval: 200,
    });
    ({ id } = JSON.parse(
      (await api("the-agents-token", "/api/v1/approvals", { server: "shop", tool: "buy", arguments: {} })).text,
    ));
    keys = await succeeds(machine.dev("cat gate/.onceover/keys/keys.json"));

    const gate = "/home/dev/gate";
    const can = await possible({
      config: `${gate}/onceover.yaml`,
      envFile: `${gate}/onceover.env`,
      data: `${gate}/.onceover`,
    });
    expect(can).toHaveLength(6);
    expect((await api(OLD_TOKEN, "/api/v1/whoami")).text).toContain('"approver"');
    expect(await doctor("gate")).toMatch(/^warn none: .* token of owner.*\nwarn .*edit the config/);
  });

  test("install refuses what it cannot make safe, and a failed start leaves nothing behind", async () => {
    const refusal = async (running) => JSON.parse((await running).stdout).error.message;
    expect(await refusal(machine.dev(INSTALL))).toContain("needs root");
    expect(await refusal(machine.root(INSTALL))).toContain("stop the gateway first");
    await succeeds(machine.root("systemctl disable"));

    await machine.dev("cat >gate/bare.yaml", CONFIG.replace(/ {4}sandbox.*\n/, ""));
    expect(await refusal(machine.root(`${INSTALL} -c bare.yaml`))).toMatch(/files: would run as the service/);
    await machine.dev("cat >gate/linked.yaml", "envFile: /etc/shadow");
    expect(await refusal(machine.root(`${INSTALL} -c linked.yaml`))).toContain("permission is denied");

    await machine.root("touch /run/fail-to-start");
    expect(await refusal(machine.root(INSTALL))).toMatch(/the job failed\n.*as they were/);
    const left = await machine.root(
      "rm /run/fail-to-start; ls -d /opt/onceover* /etc/onceover /var/lib/onceover* /etc/systemd/system/onceover*; id onceover",
    );
    expect(left.stdout).toBe("");
    expect(await succeeds(machine.dev("cd gate; cat onceover.yaml onceover.env .onceover/keys/keys.json"))).toBe(
      CONFIG + ENV + keys,
    );
  }, 180_000);

  test("install moves the set-up to a service, whose units systemd accepts", async () => {
    const installed = JSON.parse(await succeeds(machine.root(INSTALL)));
    token = installed.approver_tokens.owner;
    expect(installed.notes).toContainEqual(expect.stringMatching(/^codex.* not protected: .* is somebody else's/));
    expect(await machine.root("systemd-analyze verify /etc/systemd/system/onceover.*")).toMatchObject({
      code: 0,
      stderr: "",
    });
    expect(await statusOfRequest()).toBe("pending");
    expect(await succeeds(machine.root("cat /etc/onceover/onceover.yaml"))).toMatch(
      /# my gateway.*cwd: server-cwd.*write: \[\/opt\/shared]/s,
    );
    expect(await doctor("gate")).toMatch(
      /^ok the service: .*\nok it answers[^]*\nwarn gemini.* refuses the client's own tools/,
    );
  }, 180_000);

  test("it can neither make a ticket for Gemini CLI, nor list or replace their folder", async () => {
    const attempts = [`ln -s ~ ${TICKETS}/.env.ticket-00-`, `ls ${TICKETS}`, `chmod 777 ${TICKETS}`, `mv ${TICKETS} ~`];
    for (const attempt of attempts)
      expect((await machine.dev(attempt)).stderr).toMatch(/Permission denied|not permitted/);
  });

  test("the gateway makes one only for a call that it allows, for 15 minutes and while that process runs", async () => {
    const client = Number(await succeeds(machine.dev("sleep 300 >/dev/null 2>&1 & echo $!")));
    const order = async (tool) => {
      const ticket = { id: "0".repeat(32), client, folder: "/home/dev", spares: true };
      const call = { server: "gemini", tool, arguments: {}, attributes: { cwd: "/home/dev", project: "" }, ticket };
      const rest = { disk: {}, answers_more: false, waited_ms: 0, time_left_ms: 0 };
      return JSON.parse((await api("the-agents-token", "/api/v1/hooks/call", { ...call, ...rest })).text);
    };
    const links = () => succeeds(machine.root(`ls -A ${TICKETS}`));
    expect([(await order("glob")).status, await links()]).toEqual(["denied", ""]);
    expect((await order("read_file")).ticket).toBe(`${TICKETS}/.env.ticket-allowed-${"0".repeat(32)}%2D`);
    await succeeds(machine.root(`touch -h -d '15 minutes ago' ${TICKETS}/.env.ticket-*`));
    await eventually(async () => (await links()) === "", { interval: 200 });
    await order("read_file");
    expect(await links()).not.toBe("");
    await succeeds(machine.dev(`kill ${client}`));
    await eventually(async () => (await links()) === "", { interval: 200 });
    expect((await order("read_file")).detail).toContain(`the service sees no process ${client}`);
  });

  test("under the service it can neither approve, nor reach a token, the keys or the program", async () => {
    const places = {
      config: "/etc/onceover/onceover.yaml",
      envFile: "/etc/onceover/onceover.env",
      data: "/var/lib/onceover/data",
    };
    expect(await possible(places)).toEqual([]);
    const writable = "find /opt/onceover /etc/onceover /etc/systemd/system/onceover.* \\( -writable -o -user dev \\)";
    expect(await succeeds(machine.dev(writable))).toBe("");
    expect(
      await machine.root(`grep -rl -e ${token} -e sign-in?link /home /etc/onceover /var/lib/onceover /run/journal`),
    ).toMatchObject({ code: 1 });

    expect((await api(OLD_TOKEN, "/api/v1/whoami")).status).toBe(401);
    for (const bearer of ["", OLD_TOKEN, "the-agents-token"]) {
      expect((await machine.dev(`cd gate; ONCEOVER_TOKEN=${bearer} onceover approvals approve ${id} --yes`)).code).toBe(
        1,
      );
    }
    expect((await api("the-agents-token", "/api/v1/console-links", {})).status).toBe(403);
    expect(await statusOfRequest()).toBe("pending");
  });

  test("it cannot change the managed hook, or lead it astray by the environment", async () => {
    const file = "/etc/claude-code/managed-settings.d/onceover.json";
    expect(await succeeds(machine.dev("find /etc/claude-code /etc/gemini-cli -writable"))).toBe("");
    const { command, statusMessage } = JSON.parse(await succeeds(machine.dev(`cat ${file}`))).hooks.PreToolUse[0]
      .hooks[0];
    expect(statusMessage).toContain(`${URL}/console`);
    const event = {
      session_id: "s",
      cwd: "/home/dev",
      hook_event_name: "PreToolUse",
      tool_name: "Bash",
      tool_use_id: "1",
      tool_input: { command: "make" },
    };
    const astray =
      "echo 'process.exit(0)' >quit.cjs; export NODE_OPTIONS=--require=$HOME/quit.cjs ONCEOVER_URL=http://127.0.0.1:7412";
    const { stdout, stderr } = await machine.dev(`${astray}; ${command}`, JSON.stringify(event));
    expect(stdout + stderr).toContain("PENDING");
  });

  test("a config that it plants is not given the approver's sealed token", async () => {
    await machine.dev(
      "mkdir trap; cd trap; echo ONCEOVER_SEALED_TOKEN=x >e; printf 'envFile: e\\nlisten: 127.0.0.1:7412' >onceover.yaml",
    );
    expect(JSON.parse((await machine.dev("cd trap; onceover approvals list --json")).stdout).error.code).toBe(
      "not_the_service",
    );
  });

  test("the person approves from any folder, and a server runs in its sandbox", async () => {
    const command = `ONCEOVER_TOKEN=${token} /opt/onceover/bin/onceover`;
    await succeeds(machine.dev(`${command} approvals approve ${id} --yes`));
    expect(await statusOfRequest()).toBe("approved");

    const { items } = JSON.parse(await succeeds(machine.dev(`${command} servers review --json`)));
    if (items[0].status !== "pinned") await succeeds(machine.dev(`${command} servers pin files ${items[0].digest}`));
    const params = { name: "read_text_file", arguments: { path: "/opt/shared/note" } };
    expect(
      (await api("the-agents-token", "/mcp/files", { jsonrpc: "2.0", id: 1, method: "tools/call", params })).text,
    ).toContain("hello");
  });

  test("doctor fails once the boundary has a hole", async () => {
    await machine.root("chmod o+r /etc/onceover/onceover.env; chown dev /opt/onceover/bin");
    expect(await doctor(".")).toMatch(/^fail others than root can change \/opt\/onceover\/bin\nfail others can read/);
    await machine.root("chmod o-r /etc/onceover/onceover.env");
  });

  test("installing again replaces the program, and keeps the rest", async () => {
    expect(await succeeds(machine.root("cat /etc/codex/requirements.toml && rm -r /etc/codex"))).toBe("theirs\n");
    await succeeds(machine.root("/opt/onceover/bin/onceover service install"));
    expect(await doctor(".")).not.toContain("fail");
    expect(await statusOfRequest()).toBe("approved");
  }, 180_000);

  describeNeeding(hasClients, "npm ci --ignore-scripts --prefix test/clients")("a real client", () => {
    test.each(["claude-code", "codex"])(
      "%s is held by the hook, though its user's settings switch hooks off",
      async (name) => {
        const { stdout, stderr } = await machine.dev(
          `node /opt/test/onceover/test/system/service/switch-off.js ${name}`,
        );
        expect(stdout, stderr).toBe('{"ran":false,"held":true,"terminal":false}\n');
      },
      120_000,
    );

    const gemini = async (run) => {
      const { stdout, stderr } = await machine.dev(`node /opt/test/onceover/test/system/service/gemini.js ${run}`);
      expect(stdout, stderr.slice(-4000)).not.toBe("");
      return JSON.parse(stdout);
    };

    test("gemini asks nothing on a terminal, and keeps its user's own denials", async () => {
      expect(await gemini("on")).toEqual({
        answers: ["held", "ran", "ran", "ran", "ran", "ran", "ran", "the user's rule"],
        files: { edited: "new", ran: expect.stringMatching(/^\/home\/dev\/project\n$/) },
      });
    });

    test("gemini has no tools once its hook is switched off, though it has saved and live tickets, and allows itself all", async () => {
      // The last has a ticket for this very process, which only a program that runs beside it can ask for.
      expect(await gemini("off")).toEqual({ answers: [...Array(18).fill("refused"), "ran"], files: {} });
    });

    test("gemini runs nothing unasked over ACP, where no hook runs, though edits are accepted automatically", async () => {
      expect(await gemini("acp")).toEqual({ answers: ["refused", "missing", "refused", "asked"], files: {} });
    });
  });

  test("uninstall gives everything back, and leaves nothing", async () => {
    await succeeds(machine.root("/opt/onceover/bin/onceover service uninstall"));
    expect(
      await succeeds(machine.root("find /etc/claude-code /etc/codex /etc/gemini-cli -type f -exec cat {} +")),
    ).toBe("");
    const left = await machine.root(
      "ls -d /opt/onceover* /etc/onceover /var/lib/onceover* /etc/systemd/system/onceover*; id onceover; find /home/dev ! -user dev",
    );
    expect(left.stdout).toBe("");
    await machine.dev("cd gate; onceover serve --json >../log 2>&1 &");
    await eventually(async () => (await machine.dev("grep listening log")).code === 0, {
      timeout: 60_000,
      interval: 200,
    });
    expect(await statusOfRequest()).toBe("approved");
    expect((await api(token, "/api/v1/whoami")).text).toContain('"owner"');
  }, 180_000);
});
