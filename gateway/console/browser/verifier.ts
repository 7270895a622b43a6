/** `onceover/verify` in a bundle of its own, which only pages with certificates load. */
import "./without-eval.ts";

export { verifyEvidence } from "../../../sdk/verify.ts";
