import { setTimeout as sleep } from "node:timers/promises";
import { RawJson } from "../../../sdk/binding/raw-json.ts";
import type { RpcRequest } from "../../mcp/rpc.ts";
import { LIST_CHANGED, META } from "../../upstream/wire.ts";
import { PAUSE, type Courier, type Delivery, type Parcel } from "./courier.ts";

const ACKNOWLEDGED = "notifications/subscriptions/acknowledged";

/** One `subscriptions/listen` for the client, over as many streams as it takes. It ends when the gateway answers it. */
export async function keepListening(courier: Courier, { id }: RpcRequest, parcel: Parcel): Promise<Delivery> {
  let acknowledged = false;

  function onMessage(message: RawJson): void {
    const acknowledges = message.get("method")?.asString() === ACKNOWLEDGED;
    if (!acknowledges || !acknowledged) {
      acknowledged ||= acknowledges;
      return parcel.onMessage?.(message);
    }
    // The client never learnt of the gap, in which any list may have changed.
    const granted = message.get("params")?.get("notifications");
    for (const [list, method] of Object.entries(LIST_CHANGED)) {
      if (!granted?.get(`${list}ListChanged`)?.isTrue) continue;
      parcel.onMessage?.(RawJson.of({ jsonrpc: "2.0", method, params: { _meta: { [META.subscriptionId]: id } } }));
    }
  }

  for (;;) {
    const delivery = await courier.deliver({ ...parcel, onMessage }, !acknowledged);
    if (!acknowledged || !("cause" in delivery) || parcel.signal.aborted) return delivery;
    await sleep(PAUSE);
  }
}
