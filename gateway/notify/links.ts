import type { Settings } from "../config/settings.ts";

/** A page of the console. Opening one shows it to whoever is signed in, and decides nothing. */
export function consoleLink({ publicUrl, listen }: Settings, path: string): string {
  const host = listen.host.includes(":") ? `[${listen.host}]` : listen.host;
  return `${publicUrl ?? `http://${host}:${listen.port}`}/console/${path}`;
}
