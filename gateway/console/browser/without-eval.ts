import { config } from "zod";

// Zod would try `new Function` as its first schema is made, and the CSP would report that.
config({ jitless: true });
