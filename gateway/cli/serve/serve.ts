import { pino, type DestinationStream, type Logger } from "pino";
import { messageOf } from "../../../sdk/errors.ts";
import { approversInClear, loadEnvironment } from "../../config/load.ts";
import { adoptNetworkVariables } from "../../config/network.ts";
import type { Settings } from "../../config/settings.ts";
import { Secrets } from "../../secrets/secrets.ts";
import { startGateway } from "../../app.ts";
import { reloadOnChange } from "../../serve/reload.ts";
import { startTracing } from "../../serve/tracing.ts";
import { issueLink, LINK_MINUTES, welcomeLink } from "../../auth/sign-in-links.ts";
import { loadSettingsToDecide } from "../../sql/rule-functions.ts";
import { warnOfDeadRules } from "../config/dead-rules.ts";
import { expireTickets, prepareTicket } from "../service/tickets.ts";
import { SERVICE } from "../shared/installed-service.ts";
import type { ConfigOptions } from "../shared/options.ts";
import { colour, print, printable, printableLines } from "../shared/terminal.ts";

const WARN = 40;

/** Runs a gateway until SIGTERM or SIGINT, and then drains it. A second signal ends it at once. */
export async function serve({ config: file, json, watch }: ConfigOptions & { watch?: boolean }): Promise<void> {
  adoptNetworkVariables(file);
  const settings = await loadSettingsToDecide(file);
  const screen = watch ? await (await import("./approver-screen.ts")).unlockScreen(settings) : undefined;
  const secrets = new Secrets().adopt(settings.secrets);
  const log = createLog(settings, secrets, !json && process.stderr.isTTY, watch ? WARN : 0);
  // A fault in one request must not cut off every other call that is running.
  process.on("unhandledRejection", (error) => log.error({ cause: messageOf(error) }, "a background task failed"));
  const flushTraces = await startTracing(loadEnvironment(file), log);
  let stop: (name: string) => void = () => {};
  const stopping = new Promise<string>((resolve) => {
    stop = (name) => {
      process.off("SIGTERM", stop).off("SIGINT", stop);
      resolve(name);
    };
  });
  const isService = file === SERVICE.config;
  const gateway = await startGateway(settings, log, secrets, {
    // Until it takes calls there is nothing to drain, and a signal ends it at once.
    beforeListening: () => process.on("SIGTERM", stop).on("SIGINT", stop),
    prepareTicket: isService ? prepareTicket : undefined,
  });
  warnOfDeadRules(gateway.room);
  if (isService) expireTickets((error) => log.error({ cause: messageOf(error) }, "a ticket did not expire"));
  const stopReloading = reloadOnChange(gateway, file);
  const welcome = screen
    ? { name: screen.approver.name, path: await issueLink(gateway.auth, screen.approver) }
    : json
      ? undefined
      : await welcomeLink(gateway.auth, approversInClear(file));

  log.info({ url: gateway.url, store: settings.database ? "postgres" : "embedded" }, "listening");
  if (json) print(JSON.stringify({ url: gateway.url }));
  else greet(settings.publicUrl ?? gateway.url, settings, welcome);
  void screen
    ?.run(gateway.url)
    .catch((error: unknown) => {
      log.error({ cause: messageOf(error) }, "the approver's screen failed");
      process.exitCode = 1;
    })
    .then(() => stop("quit"));

  const signal = await stopping;
  log.info({ signal, running: gateway.room.running.size }, "stopping");
  stopReloading();
  await gateway.stop();
  await flushTraces();
  log.info("stopped");
  process.exit();
}

function greet(url: string, { servers }: Settings, welcome?: { name: string; path: string }): void {
  const relayed = [...servers.values()].filter(({ type }) => type !== "external");
  print(`\n${colour("bold", "Onceover")} is listening.\n`);
  print(`  Agents     ${colour("cyan", `${url}/mcp`)}`);
  for (const { name } of relayed) print(`             ${colour("cyan", `${url}/mcp/${name}`)}`);
  print(`  Approvers  ${colour("cyan", `${url}/console`)}, or onceover approvals watch\n`);
  if (!welcome) return;
  print(
    `This link signs in ${welcome.name}, once, within ${LINK_MINUTES} minutes. \`onceover console\` prints another.`,
  );
  print(`${colour("cyan", url + welcome.path)}\n`);
}

/** JSON lines on stderr, or plain ones for a person at a terminal, who is shown those of level `least` and above. */
function createLog(
  { logLevel }: Pick<Settings, "logLevel">,
  secrets: Secrets,
  forPerson: boolean,
  least: number,
): Logger {
  const hooks = { streamWrite: (line: string) => secrets.redactJson(line) };
  const options = { level: logLevel, hooks, timestamp: pino.stdTimeFunctions.isoTime };
  if (!forPerson) return pino(options, stderrThatMayBeFull());
  return pino({ ...options, base: null }, { write: (line) => void process.stderr.write(plainLine(line, least)) });
}

/** A log on a full disk must not fail the code that logs. Its lines wait in memory for room, up to a limit. */
function stderrThatMayBeFull(): DestinationStream {
  const stream = pino.destination({ dest: 2, sync: true, maxLength: 8 * 1024 * 1024 });
  // Only a write that is taken tries the waiting lines again, and an empty one always is.
  return stream.on("error", () => {}).on("drop", () => stream.write(""));
}

function plainLine(line: string, least: number): string {
  const { level, time, msg, cause, ...fields } = JSON.parse(line) as {
    level: number;
    time: string;
    msg?: string;
    cause?: unknown;
  };
  if (level < least) return "";
  const message = printable(msg ?? "");
  const style = level >= 50 ? "red" : "yellow";
  const shown = level >= WARN ? colour(style, message, process.stderr) : message;
  const rest = Object.entries(fields).map(
    ([key, value]) => ` ${key}=${typeof value === "string" ? value : JSON.stringify(value)}`,
  );
  const why = typeof cause === "string" ? `: ${printableLines(cause).replaceAll("\n", "\n    ")}` : "";
  const clock = colour("dim", new Date(time).toTimeString().slice(0, 8), process.stderr);
  return `${clock} ${shown}${why}${colour("dim", printable(rest.join("")), process.stderr)}\n`;
}
