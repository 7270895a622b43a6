/** Verifies each certificate on the page, here in the browser, against the keys that the gateway publishes. */
import type { KeySet } from "../../../sdk/verify.ts";

type Verifier = typeof import("./verifier.ts");

export function verifyCertificates(): void {
  const unchecked = [...document.querySelectorAll<HTMLElement>("[data-certificate]:not([data-valid])")];
  if (unchecked.length === 0) return;
  verify(unchecked).catch(() => {
    for (const element of unchecked) if (!element.dataset.valid) say(element, "Could not be checked");
  });
}

async function verify(elements: readonly HTMLElement[]): Promise<void> {
  const [{ verifyEvidence }, keys] = await Promise.all([
    import(new URL(document.body.dataset.verifier ?? "", document.baseURI).href) as Promise<Verifier>,
    fetch("../api/v1/keys").then((response) => response.json() as Promise<KeySet>),
  ]);
  for (const element of elements) {
    const expectedTenant = element.closest<HTMLElement>("[data-tenant]")?.dataset.tenant;
    const { valid, reason } = await verifyEvidence("any", element.dataset.certificate, { keys, expectedTenant });
    element.dataset.valid = String(valid);
    say(element, valid ? "Verified in this browser" : `Not valid: ${reason}`);
  }
}

function say(element: HTMLElement, text: string): void {
  element.querySelector(".verdict")?.replaceChildren(text);
}
