/** Tells a credential from an ordinary setting, by its name and by its looks. */
import { existsSync } from "node:fs";
import { isIP } from "node:net";
import { unescape } from "node:querystring";

const CREDENTIAL_NAME =
  /(?:token|secret|password|passwd|passphrase|credentials?|authorization|cookie|(?:api|access|private|secret|license|signing|subscription|functions)_?key|(?:^|_)(?:pat|pass|auth))$/;
const SETTING_NAME =
  /(?:^|_)(?:host|hostname|dir|folder|path|env|environment|stage|mode|level|format|encoding|region|zone|tz|timezone|lang|language|locale|version|model|timeout|port|size|limit|bytes|ms|user|username|user_agent|accept|content_type)$/;
/** As a password, none of these hides anything, and cutting one out would shred results. */
const COMMON_WORD =
  /^(?:production|development|staging|localhost|default|disabled|enabled|required|optional|readonly|read-only|postgres|postgresql|onceover|password|secret|example|bearer)$/i;
const HOST = /^(?:[\w.+-]+@)?(?:(?:[a-z\d-]+\.)+[a-z]{2,24}(?::\d{1,5})?|(?:[a-z\d.-]+|\[[\da-f:]+\]):\d{1,5})$/;
const ROOTED_PATH = /^(?:\.{0,2}\/|~\/|\.{1,2}\\|[A-Za-z]:[\\/]|\\\\)/;
const FILE_NAME = /^[\w./-]+\.(?:json|pem|ya?ml|txt)$/;
const RELATIVE_PATH = /^@?[\w.-]+(?:\/[\w.-]*)+$/;
const URL_PARTS = /^[a-z][a-z\d+.-]*:\/\/(?:([^/?#:]*)(?::([^/?#]*))?@)?[^/?#]*([^?#]*)(?:\?([^#]*))?/i;

/** `apiKey`, `X-Api-Key` and `--api-key` are all `api_key`. */
function snake(name: string): string {
  return name
    .replace(/([a-z])([A-Z])/g, "$1_$2")
    .replace(/\W+/g, "_")
    .toLowerCase();
}

/** By its last word, so that `TOKEN_URL` and `MAX_TOKENS` are not. */
export function isCredentialName(name: string): boolean {
  return CREDENTIAL_NAME.test(snake(name));
}

export function isSettingName(name: string): boolean {
  return SETTING_NAME.test(snake(name));
}

export function isCommonWord(value: string): boolean {
  return COMMON_WORD.test(value);
}

/** A path even under a credential's name. That takes care: one random base64 key in 64 starts with a slash. */
export function isSurelyPath(value: string): boolean {
  if (FILE_NAME.test(value)) return true;
  if (!ROOTED_PATH.test(value) || value.includes("\n")) return false;
  const top = /^\/[^/]+(?=\/)/.exec(value)?.[0];
  return !(/^[A-Za-z\d+/=]+$/.test(value) && looksRandom(value)) || existsSync(top ?? value);
}

/** Plainly a path, a host, an address with no credential in it, or a small number. */
export function isPlain(value: string): boolean {
  if (isSurelyPath(value) || isIP(value) !== 0 || /^\d{1,11}$/.test(value)) return true;
  const url = URL_PARTS.exec(value);
  if (url) return !url[2] && !url[4] && !looksRandom(`${url[1] ?? ""} ${url[3] ?? ""}`) && !/[\s#]/.test(value);
  return HOST.test(value) || (RELATIVE_PATH.test(value) && !looksRandom(value));
}

/** Whether some long word keeps changing between digits and letters, or between cases. */
export function looksRandom(value: string): boolean {
  return (value.match(/[\w+/=-]{16,}/g) ?? []).some((word) => {
    return (word.match(/\d[A-Za-z]|[a-z][A-Z]/g)?.length ?? 0) >= 4 || /[A-Za-z\d]{24}/.test(word);
  });
}

/** The password of a URL, and the values in its query that are named as credentials, as written and decoded. */
export function credentialsInUrl(value: string): string[] {
  const [, user, password, , query = ""] = URL_PARTS.exec(value) ?? [];
  const named = query.split("&").flatMap((pair) => {
    const [, name = "", given = ""] = /^([^=]*)=(.*)$/s.exec(pair) ?? [];
    return isCredentialName(name) || /^(?:key|sig)$/i.test(name) ? [given] : [];
  });
  // A password that repeats the user's name is known to whoever knows the name.
  return [...(password && password !== user ? [password] : []), ...named].flatMap((part) => [part, unescape(part)]);
}
