/**
 * The console's script. Every page works without it, except that nothing refreshes and no certificate is verified.
 * Regions are replaced while a page is open, so listen on `document`, and redo what is drawn on `onRefresh`.
 */
import { verifyCertificates } from "./certificates.ts";
import { watchForms } from "./forms.ts";
import { watchKeys } from "./keys.ts";
import { keepLive, onRefresh } from "./live.ts";
import { watchPasskeys } from "./passkeys.ts";
import { showTimes } from "./times.ts";

keepLive();
watchKeys();
watchForms();
watchPasskeys();
for (const draw of [showTimes, verifyCertificates]) {
  draw();
  onRefresh(draw);
}
setInterval(showTimes, 1000);
