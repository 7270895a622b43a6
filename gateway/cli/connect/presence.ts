import { request } from "undici";
import { codeOf, messageOf } from "../../../sdk/errors.ts";
import { printableLines } from "../terminal.ts";

/** Why nothing should be sent yet. `lasting` says that waiting will not help. */
export interface Absence {
  readonly cause: string;
  readonly lasting?: boolean;
  /** Nothing listens at the address. */
  readonly vacant?: boolean;
}

/** Whether the gateway is ready. It is asked at the start and after any failure, and not before each request. */
export class Presence {
  readonly #url: URL;
  readonly #config: string | undefined;
  #ready = false;
  #told: string | undefined;
  #probing: Promise<Absence | undefined> | undefined;
  #starting: Promise<Absence | undefined> | undefined;

  constructor(url: URL, config: string | undefined) {
    this.#url = url;
    this.#config = config;
  }

  doubt(): void {
    this.#ready = false;
  }

  async check(mayStart: boolean): Promise<Absence | undefined> {
    if (this.#ready) return undefined;
    let absence = await (this.#probing ??= this.#probe().finally(() => (this.#probing = undefined)));
    if (absence?.vacant && mayStart && this.#config !== undefined) {
      absence = await (this.#starting ??= this.#start(this.#config).finally(() => (this.#starting = undefined)));
    }
    if (absence && absence.cause !== this.#told) process.stderr.write(`onceover: ${printableLines(absence.cause)}\n`);
    this.#told = absence?.cause;
    this.#ready = !absence;
    return absence;
  }

  async #start(config: string): Promise<Absence | undefined> {
    const { launch } = await import("./launch.ts");
    try {
      await launch(config, this.#url, async () => (await this.#probe())?.vacant !== true);
    } catch (error) {
      return { cause: `the gateway could not be started: ${messageOf(error)}`, lasting: true };
    }
    return this.#probe();
  }

  async #probe(): Promise<Absence | undefined> {
    const { origin, pathname } = this.#url;
    const [endpoint = "", server] = /\/mcp(\/[^/]+)?$/.exec(pathname) ?? [];
    try {
      const probe = `${origin}${pathname.slice(0, -endpoint.length)}/readyz`;
      const { statusCode, body } = await request(probe, { reset: true, signal: AbortSignal.timeout(5000) });
      const text = await body.text();
      // One server's endpoint waits for that server itself, and should not be kept waiting by the others.
      if (text.includes('"starting"')) return server ? undefined : { cause: "the gateway is starting" };
      if (text.includes('"draining"')) return { cause: "the gateway is stopping" };
      // The gateway explains a lost database better itself, and a proxy may not pass this path at all.
      if (statusCode < 502 || text.includes('"store_unavailable"')) return undefined;
      return { cause: `${origin} answers HTTP ${statusCode}` };
    } catch (error) {
      const code = codeOf(error) ?? "no answer";
      const lasting = /CERT|SSL|TLS|SIGNATURE/.test(code);
      return { cause: `no gateway answers at ${origin} (${code})`, vacant: code === "ECONNREFUSED", lasting };
    }
  }
}
