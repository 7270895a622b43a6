import { span, timeLeft } from "../view/words.ts";

/** Requests expire by the database's clock, whatever this device's says. */
const skew = Number(document.body.dataset.now) - Date.now();
const LOCAL = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const SOON = 120_000;

export function showTimes(): void {
  for (const time of document.querySelectorAll("time")) {
    const at = Date.parse(time.dateTime);
    const ahead = at - Date.now() - skew;
    const { as } = time.dataset;
    time.title ||= LOCAL.format(at);
    let text = time.title;
    if (as === "ago") text = ahead > -5000 ? "just now" : `${span(-ahead)} ago`;
    if (as === "left") text = ahead > 0 ? `${timeLeft(ahead)} left` : "no time left";
    if (time.textContent !== text) time.textContent = text;
    time.classList.toggle("soon", as === "left" && ahead < SOON);
  }
}
