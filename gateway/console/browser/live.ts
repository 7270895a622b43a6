/** Asks for the page again each second, and replaces those `data-live` regions that have changed. */
const EVERY = 1000;
const EVERY_WHEN_HIDDEN = 10_000;

/** Each region as the server last sent it, before this script wrote in it. */
const sent = new Map<string, string>();
const listeners: (() => void)[] = [];
let timer: number | undefined;
let request: XMLHttpRequest | undefined;

export function onRefresh(listener: () => void): void {
  listeners.push(listener);
}

export function keepLive(): void {
  for (const region of document.querySelectorAll("[data-live]")) sent.set(region.id, region.innerHTML);
  // A page that answers a form has no address to ask again.
  if (sent.size === 0 || !("refresh" in document.body.dataset)) return;
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  timer = setTimeout(refresh, EVERY);
}

/** With `whole`, the page's `#results` are replaced even if they are not live. */
export function refresh(whole = false): void {
  clearTimeout(timer);
  request?.abort();
  const started = performance.now();
  // Unlike DOMParser, this gives a document without a string passing through an HTML sink, which the CSP forbids.
  const asked = (request = new XMLHttpRequest());
  asked.open("GET", location.href);
  asked.responseType = "document";
  asked.timeout = 20_000;
  asked.setRequestHeader("onceover-live", whole ? "whole" : "regions");
  const ended = (): void => {
    if (asked.status === 401) return location.reload();
    const page = asked.status === 200 ? asked.responseXML : null;
    if (page) apply(page, whole);
    report(asked.status);
    // A page that is slow to make is asked for less often.
    const pause = Math.max(document.hidden ? EVERY_WHEN_HIDDEN : EVERY, 4 * (performance.now() - started));
    timer = setTimeout(refresh, Math.min(pause, EVERY_WHEN_HIDDEN), whole && !page && asked.status !== 400);
  };
  for (const event of ["load", "error", "timeout"]) asked.addEventListener(event, ended);
  asked.send();
}

function report(status: number): void {
  const notice = document.getElementById("connection");
  if (!notice) return;
  const trouble = status === 400 ? "That search is not valid." : "The gateway does not answer. Trying again.";
  const text = status === 200 ? "" : `${trouble} This page may be out of date.`;
  notice.hidden = text === "";
  if (notice.textContent !== text) notice.textContent = text;
}

function apply(page: Document, whole: boolean): void {
  document.title = page.title;
  const focused = document.activeElement;
  let changed = false;
  for (const fresh of page.querySelectorAll(whole ? "[data-live], #results" : "[data-live]")) {
    const region = document.getElementById(fresh.id);
    if (!region || sent.get(fresh.id) === fresh.innerHTML) continue;
    sent.set(fresh.id, fresh.innerHTML);
    const typed = [...region.querySelectorAll("textarea")];
    region.replaceChildren(...fresh.childNodes);
    for (const field of typed) region.querySelector(`textarea#${field.id}`)?.replaceWith(field);
    changed = true;
  }
  if (!changed) return;
  if (focused?.id && focused !== document.activeElement) {
    document.getElementById(focused.id)?.focus({ preventScroll: true });
  }
  for (const listener of listeners) listener();
}
