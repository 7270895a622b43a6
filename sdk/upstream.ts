/** `onceover/upstream`: for an MCP server that refuses any call that the gateway did not allow. */
export type { KeySet } from "./evidence/certificate.ts";
export type { Admission, GuardOptions, RefusalReason } from "./guard/check-call.ts";
export { REFUSED } from "./guard/protect.ts";
export { requireCertificate, type Guard } from "./guard/require-certificate.ts";
export type { UsedCertificates } from "./guard/used-certificates.ts";
